"""Prints a whole nest as C again. Each local variable gets a name of its own, since inlining and
rewriting take no care of scopes."""

from __future__ import annotations

from dataclasses import replace

from omp2ptx.dask.records import Records
from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import tree, types
from omp2ptx.frontend.printer import Printer
from omp2ptx.frontend.unit import Unit
from omp2ptx.tile.rewriting import statements_of


class NestPrinter(Printer):
    def __init__(self, unit: Unit) -> None:
        super().__init__()
        self._unit = unit
        self._numbers: dict[tree.Variable | tree.Target, int] = {}
        self._records = Records(unit, self.declarator)

    def definitions(self) -> str:
        """Of the local types in what has been printed, which they must precede."""
        return self._records.definitions()

    def name(self, symbol: tree.Variable | tree.Target) -> str:
        if isinstance(symbol, tree.Variable) and symbol.file_scope:
            return symbol.name
        stem = "".join(c if c.isalnum() else "_" for c in symbol.name)
        return f"{stem}__{self._numbers.setdefault(symbol, len(self._numbers))}"

    def declarator(self, type_: types.Type, inner: str = "") -> str:
        if isinstance(type_, types.Pointer):
            wraps = isinstance(type_.target, types.Array | types.Function)
            return self.declarator(type_.target, f"(*{inner})" if wraps else f"*{inner}")
        if isinstance(type_, types.Array):
            length = self.name(type_.bound) if type_.bound else type_.length
            return self.declarator(type_.element, f"{inner}[{'' if length is None else length}]")
        if isinstance(type_, types.Record):
            return self._records.spell(type_, inner)
        return type_.spell(inner)

    def declaration(self, variable: tree.Variable) -> str:
        is_scalar = types.is_scalar(variable.type) and variable.storage is tree.Storage.AUTOMATIC
        type_ = types.unqualified(variable.type) if is_scalar else variable.type
        return self.declarator(type_, self.name(variable))

    def expression(self, node: tree.Expr) -> str:
        show = self.expression
        match node:
            case tree.Name():
                return self.name(node.variable)
            case tree.FunctionName() if not self._unit.chunks_declaring(node.function.name):
                return f"__builtin_{node.function.name.removeprefix('__builtin_')}"
            case tree.Constant(type=types.Pointer(), value=int(address)):
                return f"(({self.declarator(node.type)}){address}ul)"
            case tree.Convert():
                return f"(({self.declarator(types.unqualified(node.type))}){show(node.operand)})"
            case tree.Compare(left=tree.Convert(operand=counter)) if _is_widened(node.left):
                return f"({show(counter)} {node.op} {show(node.right)})"  # a cast would hide it
            case tree.Sequence() if not isinstance(node.type, types.Array):
                last = f"{show(node.value)};" if node.value else ""
                return f"({{ {self._lines(node.statements)} {last} }})"
            case tree.Primitive(name="complex"):
                return f"__builtin_complex({', '.join(map(show, node.arguments))})"
            case tree.Primitive(name="trap"):
                return "__builtin_trap()"
            case tree.Primitive(name="bits", arguments=[value]):
                both = f"{self.declarator(value.type, 'value')}; {node.type.spell('bits')};"
                return f"((union {{ {both} }}){{{show(value)}}}).bits"
            case tree.Sequence() | tree.Primitive():
                raise CompileError("this kind of expression is not supported", node.at)
        return super().expression(node)

    def statement(self, node: tree.Stmt) -> str:
        show = self.expression
        match node:
            case tree.Block():
                return f"{{\n{self._lines(node.items)}\n}}"
            case tree.Declare():
                return self._declare(node)
            case tree.Loop():
                init = statements_of(tree.Block(node.init))
                node = replace(node, init=init, body=tree.Block([node.body]))
            case tree.Switch():
                return f"switch ({show(node.value)}) {self.statement(tree.Block([node.body]))}"
            case tree.Case(low=None):
                return "default:;"
            case tree.Case():
                return f"case {node.low}{f' ... {node.high}' * (node.high != node.low)}:;"
            case tree.Label():
                return f"{self.name(node.target)}:;"
            case tree.Goto():
                return f"goto {self.name(node.target)};"
        return super().statement(node)

    def _lines(self, statements: list[tree.Stmt]) -> str:
        return "\n".join(map(self.statement, statements_of(tree.Block(statements))))

    def _declare(self, node: tree.Declare) -> str:
        variable, initializer = node.variable, node.initializer
        text = self.declaration(variable)
        if variable.file_scope:
            return ";"
        if variable.storage is not tree.Storage.AUTOMATIC:
            text, initializer = f"static {text}", variable.initializer and variable.initializer()
        if not initializer:
            return f"{text};"
        entries = [
            (_designator(variable.type, entry.offset, entry), self.expression(entry.value))
            for entry in initializer.entries
        ]
        if entries and not entries[-1][0]:
            return f"{text} = {entries[-1][1]};"
        return f"{text} = {{{', '.join(' = '.join(entry) for entry in entries) or '0'}}};"


def _is_widened(node: tree.Expr) -> bool:
    """Whether it is an integer variable that C would convert so unasked."""
    return (
        isinstance(node, tree.Convert)
        and isinstance(node.operand, tree.Name)
        and isinstance(node.type, types.Integer)
        and isinstance(node.operand.type, types.Integer)
        and node.type.rank >= node.operand.type.rank
        and (
            node.operand.type.signed
            or not node.type.signed
            or node.type.width > node.operand.type.width
        )
    )


def _designator(type_: types.Type, offset: int, entry: tree.InitEntry) -> str:
    if entry.bitfield and isinstance(type_, types.Record) and entry.bitfield in type_.fields:
        return f".{entry.bitfield.name}"
    if offset == 0 and type_ == entry.value.type and not entry.bitfield:
        return ""
    if isinstance(type_, types.Array) and type_.element.size:
        position, offset = divmod(offset, type_.element.size)
        return f"[{position}]{_designator(type_.element, offset, entry)}"
    for member in type_.fields if isinstance(type_, types.Record) else ():
        if 0 <= offset - member.offset < (member.type.size or 0) and member.bits is None:
            try:
                rest = _designator(member.type, offset - member.offset, entry)
            except CompileError:  # another member of a union may be the one
                continue
            return f".{member.name}{rest}" if member.name else rest
    raise CompileError("this kind of initialiser is not supported", entry.value.at)
