"""Prints the typed tree as C: for the host shim, for messages and for reading."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import tree, types

_SUFFIXES = {types.INT: "", types.UNSIGNED: "u", types.LONG: "l", types.UNSIGNED_LONG: "ul"}


def quote(text: str | bytes) -> str:
    """A C string literal. Everything but plain ASCII is escaped, trigraphs included."""
    data = text.encode("utf-8", "surrogateescape") if isinstance(text, str) else text
    return (
        '"'
        + "".join(chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in data)
        + '"'
    )


def spell(node: tree.Expr) -> str:
    """An expression as a user would write it, for a message."""
    try:
        text = Printer(for_reading=True).expression(node)
    except CompileError:
        return "..."
    return (
        text[1:-1]
        if text.startswith("(")
        and isinstance(node, tree.Binary | tree.Deref | tree.Offset)
        and text.endswith(")")
        else text
    )


class Printer:
    """`names` replaces variables by other text. `host_text` prints a `HostText` node."""

    def __init__(
        self,
        names: Mapping[tree.Variable, str] | None = None,
        host_text: Callable[[tree.HostText], str] | None = None,
        for_reading: bool = False,
    ) -> None:
        self.names = names or {}
        self.host_text = host_text
        self.for_reading = for_reading

    def expression(self, node: tree.Expr) -> str:
        """Text that can stand as an operand of anything."""
        show = self.expression
        match node:
            case tree.Constant():
                return self._constant(node)
            case tree.String():
                return quote(node.data[:-1])
            case tree.Name():
                return (
                    self.names.get(node.variable) or node.variable.host_value or node.variable.name
                )
            case tree.FunctionName():
                return node.function.name
            case tree.Deref(pointer=tree.Offset(pointer=base, index=index)):
                inside = spell(index) if self.for_reading else show(index)
                return f"{show(base)}[{inside}]"
            case tree.Deref():
                return f"(*{show(node.pointer)})"
            case tree.Member(field=types.Field(name=None, offset=offset)):  # some of its bytes
                start = f"(const volatile char *)&{show(node.base)} + {offset}"
                return f"(*(char (*)[{node.type.size}])({start}))"
            case tree.Member():
                base = node.base
                while isinstance(base, tree.Member) and base.field.name is None:
                    base = base.base
                if isinstance(base, tree.Deref) and not isinstance(base.pointer, tree.Offset):
                    return f"{show(base.pointer)}->{node.field.name}"
                return f"{show(base)}.{node.field.name}"
            case tree.Part():
                return f"({'__imag__' if node.imaginary else '__real__'} {show(node.base)})"
            case tree.AddressOf():
                decays = node.type != types.Pointer(node.operand.type)
                return show(node.operand) if decays else f"(&{show(node.operand)})"
            case tree.Convert():
                # The name that the user gave a type may not be in scope where this will stand.
                is_plain = isinstance(node.type, types.Arithmetic) and not self.for_reading
                spelling = str(types.unqualified(node.type)) if is_plain else node.spelling
                return f"(({spelling}){show(node.operand)})" if spelling else show(node.operand)
            case tree.Unary():
                return f"({node.op}{show(node.operand)})"
            case tree.Binary() | tree.Compare() | tree.Logical():
                return f"({show(node.left)} {node.op} {show(node.right)})"
            case tree.Offset():
                return f"({show(node.pointer)} + {show(node.index)})"
            case tree.Conditional():
                return f"({show(node.condition)} ? {show(node.then)} : {show(node.otherwise)})"
            case tree.Assign():
                return f"({show(node.target)} = {show(node.value)})"
            case tree.Update(postfix=True):
                down = node.op == "-" or isinstance(node.operand, tree.Unary)
                return f"({show(node.target)}{'--' if down else '++'})"
            case tree.Update():
                return f"({show(node.target)} {node.op}= {show(node.operand)})"
            case tree.Call():
                return f"{show(node.callee)}({', '.join(map(show, node.arguments))})"
            case tree.Sequence():
                last = f"{show(node.value)};" if node.value else ""
                return (
                    node.spelling
                    or f"({{ {' '.join(map(self.statement, node.statements))} {last} }})"
                )
        raise CompileError("this expression is not supported in a clause", node.at)

    def statement(self, node: tree.Stmt) -> str:
        show = self.expression
        match node:
            case tree.Evaluate():
                return f"{show(node.expression)};"
            case tree.Block():
                return f"{{ {' '.join(map(self.statement, node.items))} }}"
            case tree.Declare() if types.is_scalar(node.variable.type):
                entries = node.initializer.entries if node.initializer else []
                name = self.names.get(node.variable, node.variable.name)
                initial = f" = {show(entries[0].value)}" if entries else ""
                return f"{node.variable.type.spell(name)}{initial};"
            case tree.If():
                otherwise = (
                    f" else {{ {self.statement(node.otherwise)} }}" if node.otherwise else ""
                )
                return f"if ({show(node.condition)}) {{ {self.statement(node.then)} }}{otherwise}"
            case tree.Loop():
                return self._loop(node)
            case tree.Break() | tree.Continue():
                return f"{type(node).__name__.lower()};"
            case tree.Bind(address=tree.AddressOf(operand=copy)):
                declaration = f"__auto_type {node.variable.name} = {show(copy)};"
                return f"{{ {declaration} {self.statement(node.body)} }}"
            case tree.HostText() if self.host_text:
                return self.host_text(node)
        raise CompileError("this statement is not supported in a clause", node.at)

    def _loop(self, node: tree.Loop) -> str:
        test, step = (self._bare(part) if part else "" for part in (node.condition, node.step))
        if not node.test_first:
            return f"do {self.statement(node.body)} while ({test});"
        *earlier, first = [*map(self.statement, node.init)] or [";"]
        loop = f"for ({first} {test}; {step}) {self.statement(node.body)}"
        return f"{{ {' '.join(earlier)} {loop} }}" if earlier else loop

    def _bare(self, node: tree.Expr) -> str:
        """Without outer parentheses, which gcc does not take in a loop that it shares out."""
        text = self.expression(node)
        return text[1:-1] if isinstance(node, tree.Compare | tree.Update) else text

    def _constant(self, node: tree.Constant) -> str:
        value, type_ = node.value, types.unqualified(node.type)
        if self.for_reading:
            return str(value)
        if isinstance(value, complex):
            return f"(({type_})__builtin_complex({_real(value.real)}, {_real(value.imag)}))"
        if isinstance(value, float):
            return f"(({type_}){_real(value)})"
        if isinstance(type_, types.Integer) and type_ in _SUFFIXES and value >= 0:
            return f"{value}{_SUFFIXES[type_]}"
        return f"(({type_}){value % 2**64}ul)"


def _real(value: float) -> str:
    if math.isnan(value):
        return '__builtin_nan("")'
    return f"({'-' * (value < 0)}__builtin_inf())" if math.isinf(value) else f"({value.hex()})"
