"""A translation unit whose file scope is parsed and checked name by name, as code asks."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cache, cached_property

from pycparser import c_ast

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import (
    clauses,
    declarations,
    file_directives,
    limits,
    statements,
    toplevel,
    tree,
    types,
)
from omp2ptx.frontend.declarators import attribute
from omp2ptx.frontend.lexer import Lexer, Token
from omp2ptx.frontend.parser import Parser
from omp2ptx.frontend.scope import Checker, Scope, Symbol
from omp2ptx.frontend.source import Location, Source
from omp2ptx.frontend.syntax import Node
from omp2ptx.frontend.toplevel import Chunk
from omp2ptx.settings import Settings

_PACK = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+pack[ \t]*\((.*)\)", re.MULTILINE)


class Unit:
    """`library` is the device library, which is itself a unit with `is_library` set."""

    def __init__(
        self,
        source: Source,
        settings: Settings,
        library: Unit | None = None,
        is_library: bool = False,
    ) -> None:
        limits.FILE.require(
            len(source.text), Location(source, min(len(source.text), limits.FILE.most))
        )
        self.source = source
        self.settings = settings
        self.library = library
        self.is_library = is_library
        self.char = types.plain_char(signed="__CHAR_UNSIGNED__" not in source.macros)
        self.lexer = Lexer(source)
        self.chunks = toplevel.split(self.lexer)
        self.directives = file_directives.read(self.lexer, self.chunks)
        self.scope = Scope(declarations=self.directives.others)
        self.spans: dict[Node, tuple[int, int]] = {}
        self._declaring: dict[str, list[Chunk]] = {}
        self._defining_tag: dict[str, Chunk] = {}
        self._read: set[Chunk] = set()
        self._heads: dict[tree.Function, Chunk] = {}
        for chunk in self.chunks:
            for name in chunk.names + chunk.enumerators:
                self._declaring.setdefault(name, []).append(chunk)
            self._defining_tag |= dict.fromkeys(chunk.tags, chunk)

    def is_typedef(self, name: str) -> bool:
        chunks = self._declaring.get(name)
        return bool(chunks and chunks[0].is_typedef and name in chunks[0].names)

    def chunks_declaring(self, name: str) -> list[Chunk]:
        return self._declaring.get(name, [])

    def find(self, name: str) -> Symbol | None:
        for chunk in self.chunks_declaring(name):
            self._declare(chunk)
        return self.scope.names.get(name)

    def find_tag(self, tag: str) -> types.Type | None:
        chunk = self._defining_tag.get(tag)
        if tag not in self.scope.tags and chunk:
            text = self.source.text[chunk.start : chunk.end]
            if re.search(rf"\benum\b[^;{{}}]*\b{re.escape(tag)}\b[^;{{}}()]*{{", text):
                self._declare(chunk)
            else:  # a pointer to it must not need its members
                keyword = "union" if re.search(rf"\bunion\s+{re.escape(tag)}\b", text) else "struct"
                definition = types.RecordDefinition(
                    keyword, tag, load=lambda: self._declare(chunk, strict=True)
                )
                self.scope.tags[tag] = types.Record(definition)
        return self.scope.tags.get(tag)

    def library_function(self, name: str) -> tree.Function | None:
        library = self if self.is_library else self.library
        found = library.find(name) if library else None
        return found if isinstance(found, tree.Function) and found.external else None

    def device_function(self, function: tree.Function) -> tree.Function:
        """The device library's function of that name, unless the name is the user's own."""
        is_system = bool(function.at and function.at.in_system_header)
        if function.definition and not is_system:
            return function
        ours = self.library_function(function.name)
        return ours if ours and (is_system or _alike(function.type, ours.type)) else function

    def head_of(self, function: tree.Function) -> Node:
        """The syntax of a function's definition, with its body left empty."""
        return self._parse_head(self._heads[function])[0]

    def parameters_of(self, function: tree.Function) -> list[tree.Variable]:
        """The parameters in a function's definition, found without checking its body."""
        checker = Checker(self, scopes=[Scope()])
        return declarations.declare_parameters(checker, self.head_of(function))[0]

    def parameter_names(self, function: tree.Function) -> list[str | None]:
        """As the function's first declaration has them."""
        node = self._parse_head(self.chunks_declaring(function.name)[0])[0]
        declaration: Node = getattr(node, "decl", node)
        listed = getattr(declaration.type, "args", None)
        return [getattr(parameter, "name", None) for parameter in listed.params] if listed else []

    def parse(self, chunk: Chunk) -> list[Node]:
        return self._declarations(self.lexer.tokens(chunk.start, chunk.end))

    def packing_at(self, offset: int) -> int:
        """The limit that `#pragma pack` puts on members' alignment there; 0 for none."""
        return self._packing[bisect_right(self._packing, (offset, 0)) - 1][1]

    @cached_property
    def _packing(self) -> list[tuple[int, int]]:
        changes, saved = [(-1, 0)], []
        for match in _PACK.finditer(self.source.text):
            words, current = re.findall(r"\w+", match[1]), changes[-1][1]
            if words[:1] == ["push"]:
                saved.append(current)
            elif words[:1] == ["pop"]:
                current = saved.pop() if saved else 0
            elif not words:
                current = 0
            given = [int(word) for word in words if word.isdigit()]
            changes.append((match.start(), given[0] if given else current))
        return changes

    def _declarations(self, tokens: list[Token]) -> list[Node]:
        first = tokens[0]
        if first.type in ("ID", "TIMES") and not self.is_typedef(first.value):  # old C omits `int`
            tokens = [Token("INT", "int", 0, 0, "", first.offset, first.offset), *tokens]
        return Parser(self.lexer, tokens, self.is_typedef, self.spans).declarations()

    def _parse_head(self, chunk: Chunk) -> list[Node]:
        """A chunk, with an empty body if it is a function."""
        if chunk.body_start is None:
            return self.parse(chunk)
        tokens = self.lexer.tokens(chunk.start, chunk.body_start + 1)
        closer = Token("RBRACE", "}", 0, 0, "", chunk.end - 1, chunk.end)
        return self._declarations([*tokens, closer])

    def _declare(self, chunk: Chunk, strict: bool = False) -> None:
        if chunk in self._read:
            return
        self._read.add(chunk)
        try:
            for node in self._parse_head(chunk):
                if isinstance(node, c_ast.FuncDef):
                    self._declare_definition(chunk, node)
                elif isinstance(node, c_ast.Decl | c_ast.Typedef):
                    declarations.declare(Checker(self), node)
            for name in chunk.names:
                self._apply_directives(name)
        except CompileError as error:
            for name in chunk.names + chunk.enumerators:
                self.scope.names.setdefault(name, error)
            if strict:
                self._read.remove(chunk)
                raise

    def _apply_directives(self, name: str) -> None:
        variable = self.scope.names.get(name)
        if not isinstance(variable, tree.Variable):
            return
        if name in self.directives.team_variables:
            variable.storage = tree.Storage.TEAM
        if name in self.directives.thread_variables:
            variable.storage = tree.Storage.THREAD_LOCAL
        for directive in self.directives.others:
            listed = (token.value for token in directive.argument or ())
            if directive.name == "allocate" and name in listed:
                clauses.place_variable(Checker(self), directive, variable)

    def _declare_definition(self, chunk: Chunk, node: Node) -> None:
        if chunk in self.directives.variant_bodies:
            node.decl.name, node.decl.storage = chunk.names[0], ["static"]
        declarations.declare(Checker(self), node.decl)
        function = self.scope.names[node.decl.name]
        if not isinstance(function, tree.Function):
            raise CompileError(f"'{node.decl.name}' has a body but is no function", node.coord)
        if self.source.marker_at(chunk.start).system and attribute(node.decl, "artificial"):
            return  # a fortified wrapper or a CPU's intrinsic, which only the host can compile

        @cache
        def define() -> tree.Definition:
            (whole,) = self.parse(chunk)
            checker = Checker(
                self, False, function.name, function.type.result, [Scope()], ("target",)
            )
            parameters, entry = declarations.declare_parameters(checker, whole)
            return tree.Definition(
                parameters, tree.Block([*entry, statements.block(checker, whole.body)])
            )

        function.definition, function.at = define, node.coord
        self._heads[function] = chunk


def _alike(declared: types.Function, actual: types.Function) -> bool:
    """Whether a hand-written prototype, such as `int strlen(char *)`, can mean that function."""

    def kinds(function: types.Function) -> list[type]:
        return [type(parameter) for parameter in function.parameters]

    same_result = type(declared.result) is type(actual.result) or declared.result == types.VOID
    return not declared.prototyped or (same_result and kinds(declared) == kinds(actual))
