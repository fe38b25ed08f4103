"""Parses PTX text into a module, binding each name to the register or variable in scope."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import takewhile

from omp2ptx.sim.declarations import MAX_NESTING, specifiers, variable
from omp2ptx.sim.syntax import (
    WIDTHS,
    Address,
    Function,
    Group,
    Instruction,
    Label,
    Location,
    Module,
    Name,
    Operand,
    PtxError,
    Register,
    Variable,
)
from omp2ptx.sim.tokens import END, STRING, Tokens, unquote

_LINKAGES = (".visible", ".weak", ".extern", ".common")
_MODULE_SPACES = (".global", ".const", ".shared")
_CLOSERS = {"{": "}", "(": ")"}
_TARGET = re.compile(r"sm_(\d{2,3})([af]?)")
_USED_BYTES = re.compile(r'"used_bytes_mask (0x[0-9a-fA-F]+|\d{1,10})"')
_POINTER_COMMENT = re.compile(rf"// omp2ptx\.pointer ({STRING}) (\d{{1,9}}) ({STRING})")
_VARIABLE_COMMENT = re.compile(rf"// omp2ptx\.variable (\S+) ({STRING})")


def parse(text: str | bytes) -> Module:
    """Texts in the result hold one character for each byte, as Latin-1 does."""
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    return _Parser(Tokens(data.decode("latin-1"))).parse_module()


def _locate_prologue(body: list[Instruction]) -> None:
    """What comes before a function's first source line takes that line."""
    first = next((each.location for each in body if each.location.line), Location())
    for instruction in takewhile(lambda each: not each.location.line, body):
        instruction.location = first._replace(near=True)


@dataclass
class _Scope:
    names: dict[str, Operand] = field(default_factory=dict)
    ranges: dict[str, tuple[str, int]] = field(default_factory=dict)  # %r<9>: type and count
    labels: dict[str, Label] = field(default_factory=dict)

    def find(self, name: str) -> Operand | None:
        found = self.names.get(name)
        if found is None and self.ranges:
            prefix = name.rstrip("0123456789")
            type, count = self.ranges.get(prefix, ("", 0))
            if 0 < len(name) - len(prefix) < 10 and int(name[len(prefix) :]) < count:
                found = self.names[name] = Register(name, type)
        return found


class _Parser:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.module = Module()
        self.scopes = [_Scope()]
        self.location = Location()
        self.used_bytes: int | None = None

    def parse_module(self) -> Module:
        """module: (directive | linkage? (variables | function))*"""
        tokens = self.tokens
        while tokens.peek() is not END:
            external = tokens.peek() == ".extern"
            if tokens.peek() in _LINKAGES:
                tokens.take()
            word = tokens.take()
            if word in (".entry", ".func"):
                self._function(word == ".entry")
            elif word in _MODULE_SPACES:
                self._variables(word[1:], self.module.variables, external)
            else:
                self._module_directive(word)
        if not self.module.capability:
            raise PtxError("there is no .target directive", 1)
        self._read_comments()
        return self.module

    def _module_directive(self, word: str) -> None:
        tokens, line = self.tokens, self.tokens.lines[self.tokens.position - 1]
        if word == ".version":
            tokens.take()
        elif word == ".target":
            match = _TARGET.fullmatch(tokens.take())
            if not match:
                raise PtxError("expected a target such as sm_75", line)
            self.module.capability, self.module.exact = int(match[1]), match[2] == "a"
            while tokens.accept(","):
                tokens.name()
        elif word == ".address_size":
            if tokens.integer() != 64:
                raise PtxError("the simulator runs only 64-bit PTX", line)
        elif word == ".file":
            number = tokens.integer()
            parts = [unquote(token) for token in tokens.rest_of_line() if token[0] == '"']
            absolute = parts[-1:] if parts and parts[-1].startswith("/") else parts
            self.module.files[number] = "/".join(filter(None, absolute))
        elif word == ".section":
            tokens.skip_past("}")
        elif word == ".pragma":
            tokens.skip_past(";")
        elif word == ".alias":
            alias = tokens.name()
            tokens.expect(",")
            if (original := self.module.functions.get(tokens.name())) is None:
                raise PtxError(f"the alias '{alias}' names no function", line)
            self.module.functions[alias] = original
            tokens.expect(";")
        else:
            raise PtxError(f"the simulator does not model '{word}' here", line)

    def _read_comments(self) -> None:
        for comment in self.tokens.comments:
            if match := _POINTER_COMMENT.match(comment):
                place = (unquote(match[1]), int(match[2]))
                self.module.source_pointers.setdefault(place, []).append(unquote(match[3]))
            elif match := _VARIABLE_COMMENT.match(comment):
                self.module.source_names[match[1]] = unquote(match[2])

    def _variables(self, space: str, into: list[Variable], external: bool = False) -> None:
        """variables: space specifiers variable ("," variable)* ";" """
        given = specifiers(self.tokens)
        while True:
            declared = variable(self.tokens, space, given)
            declared.external = external
            earlier = self.scopes[-1].names.get(declared.name)
            if isinstance(earlier, Variable) and earlier.external:
                vars(earlier).update(vars(declared))
            elif earlier is None:
                self.scopes[-1].names[declared.name] = declared
                into.append(declared)
            elif not external:
                raise PtxError(f"'{declared.name}' is declared twice", declared.line)
            if not self.tokens.accept(","):
                return self.tokens.expect(";")

    def _registers(self) -> None:
        """registers: ".reg" specifiers name ("<" N ">")? ("," ...)* ";" """
        tokens, scope = self.tokens, self.scopes[-1]
        given = specifiers(tokens)
        while True:
            name = tokens.name()
            if given.lanes > 1:
                lanes = [Register(f"{name}.{axis}", given.type) for axis in "xyzw"[: given.lanes]]
                scope.names.update({lane.name: lane for lane in lanes})
                scope.names[name] = Group("{", tuple(lanes))
            elif tokens.accept("<"):
                scope.ranges[name] = (given.type, tokens.integer())
                tokens.expect(">")
            else:
                scope.names[name] = Register(name, given.type)
            if not tokens.accept(","):
                return tokens.expect(";")

    def _parameters(self) -> list[Variable]:
        """parameters: ("(" (".param" specifiers variable),* ")")?"""
        tokens = self.tokens
        parameters: list[Variable] = []
        if not tokens.accept("("):
            return parameters
        while not tokens.accept(")"):
            if parameters:
                tokens.expect(",")
            if tokens.peek() == ".reg":
                raise PtxError("the simulator passes parameters only in .param space", tokens.line)
            tokens.expect(".param")
            parameters.append(variable(tokens, "param", specifiers(tokens)))
            self.scopes[-1].names[parameters[-1].name] = parameters[-1]
        return parameters

    def _function(self, is_kernel: bool) -> None:
        """function: (".entry" | ".func" parameters) name parameters tuning* (";" | block)"""
        tokens = self.tokens
        self.scopes.append(_Scope())
        self.location = Location()
        line, results = tokens.line, self._parameters()
        if len(results) > 1:
            raise PtxError("a function has at most one result", line)
        function = Function(tokens.name(), is_kernel, line, results[0] if results else None)
        function.parameters = self._parameters()
        while tokens.peek().startswith("."):
            directive = tokens.take()
            if directive == ".pragma":
                tokens.skip_past(";")
                continue
            values = function.tuning[directive[1:]] = []
            while tokens.at_literal() or tokens.accept(","):
                values.append(tokens.integer())
        if tokens.accept(";"):
            self.module.functions.setdefault(function.name, function)
        else:
            function.body = []
            self._block(function, function.body)
            _locate_prologue(function.body)
            earlier = self.module.functions.setdefault(function.name, function)
            if earlier is not function and earlier.body is not None:
                raise PtxError(f"'{function.name}' is defined twice", line)
            vars(earlier).update(vars(function))
        self.scopes.pop()

    def _block(self, function: Function, body: list[Instruction]) -> None:
        """block: "{" (block | label ":" | directive | instruction)* "}" """
        tokens = self.tokens
        tokens.expect("{")
        if len(self.scopes) > MAX_NESTING:
            raise PtxError(f"blocks nest more than {MAX_NESTING} deep", tokens.line)
        self.scopes.append(_Scope())
        while not tokens.accept("}"):
            token = tokens.peek()
            if token == "{":
                self._block(function, body)
            elif token[0] == ".":
                self._body_directive(function, tokens.take())
            elif tokens.peek(1) == ":":
                self._label(len(body))
            else:
                body.append(self._instruction())
        self.scopes.pop()

    def _label(self, position: int) -> None:
        tokens = self.tokens
        name, targets = tokens.name(), []
        tokens.expect(":")
        if tokens.accept(".callprototype") or tokens.accept(".calltargets"):
            tokens.skip_past(";")
        elif tokens.accept(".branchtargets"):
            while not tokens.accept(";"):
                targets.append(self._unbound(tokens.name()))
                tokens.accept(",")
        self.scopes[-1].labels[name] = Label(position, tuple(targets))

    def _body_directive(self, function: Function, word: str) -> None:
        tokens = self.tokens
        if word == ".loc":
            file, line = tokens.integer(), tokens.integer()
            tokens.integer()
            if tokens.peek() == ",":
                tokens.rest_of_line()
            known = 0 < line < 1 << 31
            self.location = Location(file, line) if known else self.location._replace(near=True)
        elif word == ".reg":
            self._registers()
        elif word in (".local", ".param"):
            self._variables(word[1:], function.variables)
        elif word in _MODULE_SPACES:
            self._variables(word[1:], self.module.variables)
        elif word == ".pragma":
            if match := _USED_BYTES.fullmatch(tokens.peek()):
                self.used_bytes = int(match[1], 16 if "x" in match[1] else 10)
            tokens.skip_past(";")
        else:
            self._module_directive(word)

    def _instruction(self) -> Instruction:
        """instruction: ("@" "!"? name)? opcode (operand ("," operand)*)? ";" """
        tokens = self.tokens
        start, line = tokens.position, tokens.line
        guard = self._operand(0) if tokens.accept("@") else None
        text = "".join(tokens.items[start : tokens.position]) + " " if guard else ""
        spelling = tokens.name()
        while tokens.peek()[0] == "." and not tokens.at_literal():
            spelling += tokens.take()
        start = tokens.position
        operands = self._operands(";", 0)
        text += f"{spelling} {''.join(tokens.items[start : tokens.position - 1])}"
        opcode, *suffixes = spelling.split(".")
        used_bytes, self.used_bytes = self.used_bytes, None
        return Instruction(
            opcode,
            [suffix for suffix in suffixes if suffix in WIDTHS],
            [suffix for suffix in suffixes if suffix not in WIDTHS],
            operands,
            guard,
            text.replace(",", ", ").rstrip(),
            line,
            self.location,
            used_bytes,
        )

    def _operands(self, closer: str, depth: int) -> list[Operand]:
        tokens = self.tokens
        operands: list[Operand] = []
        while not tokens.accept(closer):
            if operands and not tokens.accept(","):
                raise tokens.unexpected(f"',' or '{closer}'")
            operand = self._operand(depth)
            if tokens.accept("|"):
                operand = Group("|", (operand, self._operand(depth)))
            operands.append(operand)
        return operands

    def _operand(self, depth: int) -> Operand:
        """operand: literal | name ("+" N)? | "!" operand | "[" list "]" | "{" list "}" | ..."""
        tokens = self.tokens
        token = tokens.peek()
        if token[0] != "%":
            if depth > MAX_NESTING:
                raise PtxError(f"operands nest more than {MAX_NESTING} deep", tokens.line)
            if token in _CLOSERS:
                return Group(tokens.take(), tuple(self._operands(_CLOSERS[token], depth + 1)))
            if tokens.accept("!"):
                return Group("!", (self._operand(depth + 1),))
            if tokens.accept("["):
                items = self._operands("]", depth + 1)
                if len(items) != 1:
                    return Group("[", tuple(items))
                return items[0] if isinstance(items[0], Address) else Address(items[0])
            if tokens.at_literal():
                return tokens.literal()
        operand = self._bound(tokens.name())
        if tokens.accept("+") or tokens.peek() == "-":
            return Address(operand, tokens.integer())
        return operand

    def _bound(self, name: str) -> Operand:
        for scope in reversed(self.scopes):
            if (found := scope.find(name)) is not None:
                return found
        return self._unbound(name)

    def _unbound(self, name: str) -> Name:
        return Name(name, tuple(scope.labels for scope in self.scopes))
