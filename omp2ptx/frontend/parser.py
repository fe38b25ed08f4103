"""pycparser's parser, extended to GNU C and directives."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any, NoReturn

from pycparser import c_ast, c_parser

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import limits, syntax
from omp2ptx.frontend.directives import LOOP_TRANSFORMATIONS, Applies, read_pragma
from omp2ptx.frontend.lexer import NESTING, Lexer, Token, split_at
from omp2ptx.frontend.source import Location
from omp2ptx.frontend.syntax import Node
from omp2ptx.frontend.toplevel import Chunk, find_names

_BUILTINS_OF_TYPES = ("__builtin_types_compatible_p",)
_ATTRIBUTES_WITH_VALUES = ("aligned", "mode", "section", "vector_size")
_NAMES = ("ID", "TYPEID")
_PREFIXES = ("PLUSPLUS", "MINUSMINUS", "AND", "TIMES", "PLUS", "MINUS", "NOT", "LNOT")
_DECLARATORS = (
    *(c_ast.Decl, c_ast.Typedef, c_ast.Typename),
    *(c_ast.PtrDecl, c_ast.ArrayDecl, c_ast.FuncDecl),
)


class Parser(c_parser.CParser):
    """Parses one run of tokens. `is_typedef` knows the names declared outside it.

    `spans` receives the extent in the text of each type name, block and loop body.
    """

    def __init__(
        self,
        lexer: Lexer,
        tokens: list[Token],
        is_typedef: Callable[[str], bool],
        spans: dict[Node, tuple[int, int]],
    ) -> None:
        super().__init__(lexer=lambda **_: lexer, dialect="c23")  # type: ignore[arg-type]
        self.lexer = lexer
        self.tokens = tokens
        self.is_typedef = is_typedef
        self.spans = spans
        self.claimed: set[int] = set()
        self.in_typedef = False
        self.depths: Counter[limits.Limit] = Counter()
        self._tokens = c_parser._TokenStream(lambda: None)
        self._tokens._buffer = [*tokens, None, None, None]  # a rule looks three tokens ahead

    # ---- Entry points: each reads all of the tokens ----

    def declarations(self) -> list[Node]:
        nodes: list[Node] = self._whole(self._parse_external_declaration)
        return nodes

    def expression(self) -> Node:
        return self._whole(self._parse_expression)

    def type_name(self) -> Node:
        return self._whole(self._parse_type_name)

    def parameter(self) -> Node:
        return self._whole(self._parse_parameter_declaration)

    def initializer(self) -> Node:
        return self._whole(self._parse_initializer)

    def _whole(self, rule: Callable[[], Node]) -> Node:
        try:
            with limits.bounded_stack(self._here()):
                node = rule()
        except c_parser.ParseError:
            self._parse_error("invalid declaration", None)
        if self._peek() is not None:
            self._parse_error("unexpected text", None)
        return node

    # ---- Tokens, scopes and errors ----

    def _token(self, index: int) -> Token:
        return self.tokens[max(0, min(index, len(self.tokens) - 1))]

    def _nesting(self, index: int) -> int:
        return NESTING.get(self.tokens[index].value, 0)

    def _here(self) -> Any:
        return Location(self.lexer.source, self._token(self._mark()).offset)

    def _tok_coord(self, tok: Any) -> Any:
        return Location(self.lexer.source, tok.offset)

    def _parse_error(self, msg: str, coord: Any) -> NoReturn:
        message = msg[0].lower() + msg[1:]
        if msg.startswith("before: "):
            message = f"syntax error before '{msg.removeprefix('before: ')}'"
        elif not isinstance(coord, Location):
            following = self._peek()
            where = f"before '{following.value}'" if following else "at the end"
            message = f"{'syntax error' if msg == 'At end of input' else message} {where}"
        raise CompileError(message, coord if isinstance(coord, Location) else self._here())

    def _is_type_in_scope(self, name: str) -> bool:
        for scope in reversed(self._scope_stack):
            if name in scope:
                return scope[name]
        return self.is_typedef(name)

    def _spanned(self, rule: Callable[[], Node]) -> Node:
        start = self._token(self._mark()).offset
        node = rule()
        self.spans[node] = start, self._token(self._mark() - 1).end
        return node

    def _within(self, limit: limits.Limit, rule: Callable[[], Node]) -> Node:
        limit.require(self.depths[limit] + 1, self._here())
        self.depths[limit] += 1
        try:
            return rule()
        finally:
            self.depths[limit] -= 1

    def _tolerantly(self, rule: Callable[[], Node], whole_statement: bool) -> Node:
        """Applies a rule, or skips what it cannot read unless a directive is in there."""
        mark, scopes = self._mark(), len(self._scope_stack)
        try:
            return rule()
        except limits.LimitError:
            raise
        except CompileError as error:
            self._reset(mark)
            del self._scope_stack[scopes:]
            chunk = Chunk(0, 0)
            declares = whole_statement and self._starts_declaration()
            skipped = self._skip(whole_statement)
            unbalanced = whole_statement and self._peek_type() in ("RPAREN", "RBRACKET")
            if not skipped or unbalanced or any(token.type == "PPPRAGMA" for token in skipped):
                raise
            if declares:
                find_names([token.value for token in skipped[:-1]], self.lexer.kinds, chunk)
            for name in chunk.names:
                self._scope_stack[-1][name] = chunk.is_typedef
            return syntax.Unparsed(self._tok_coord(skipped[0]), error, chunk.names)

    def _skip(self, whole_statement: bool) -> list[Token]:
        first, depth = self._mark(), 0
        while (token := self._peek()) is not None:
            depth += NESTING.get(token.value, 0)
            if depth < 0 or (depth == 0 and token.value == ";" and not whole_statement):
                break
            self._advance()
            if depth == 0 and whole_statement:
                following = self._peek_type()
                closes = token.value == "}" and following not in ("SEMI", "COMMA", "ELSE")
                if closes or (token.value == ";" and following != "ELSE"):
                    break
        return self.tokens[first : self._mark()]

    # ---- Attributes ----

    def _claim(self, first: int, last: int) -> list[Node]:
        """The attributes, not yet claimed, that stand before these tokens."""
        found = []
        for index in range(first, min(last + 1, len(self.tokens))):
            groups = self.tokens[index].attributes
            if groups and index not in self.claimed:
                self.claimed.add(index)
                found += [self._attribute(group) for group in groups if group]
        return found

    def _reset(self, mark: int) -> None:
        super()._reset(mark)
        if self.claimed:
            self.claimed = {index for index in self.claimed if index <= mark}

    def _attribute(self, tokens: list[Token]) -> syntax.Attribute:
        if len(tokens) > 3 and tokens[1].value == ":":  # gnu::name
            tokens = tokens[3:]
        name, arguments = tokens[0].value.strip("_"), []
        if name in _ATTRIBUTES_WITH_VALUES:
            for group in filter(None, split_at(",", tokens[2:-1])):
                parser = Parser(self.lexer, group, self._is_type_in_scope, self.spans)
                arguments.append(parser.expression())
        return syntax.Attribute(self._tok_coord(tokens[0]), name, arguments)

    def _parse_specifiers(self, *, allow_storage_and_function: bool) -> Any:
        first = self._mark()
        spec, saw_type, coord = super()._parse_specifiers(
            allow_storage_and_function=allow_storage_and_function
        )
        if spec is not None:
            spec["type_attributes"] = self._claim(first, self._mark())
        return spec, saw_type, coord

    def _attach_type_attributes(self, decl: Any, spec: Any) -> Any:
        """Gathers a declaration's attributes on the declaration itself."""
        inner = _innermost(decl)
        own = inner.attributes if isinstance(inner, c_ast.TypeDecl) else []
        decl.attributes = [*spec["type_attributes"], *own]
        return decl

    def _parse_declarator_kind(self, kind: str, allow_paren: bool) -> Node:
        first = self._mark()
        declarator = super()._parse_declarator_kind(kind, allow_paren)
        attributes = _innermost(declarator).attributes
        if label := self._accept("ASM"):
            self._expect("LPAREN")
            name = self._parse_unified_string_literal()
            self._expect("RPAREN")
            attributes.append(syntax.Attribute(self._tok_coord(label), "asm", [name]))
        attributes += self._claim(first, self._mark())
        return declarator

    def _type_modify_decl(self, decl: Any, modifier: Any) -> Any:
        limits.DECLARATORS.require(len(_parts(decl)) + len(_parts(modifier)) - 2, self._here())
        return super()._type_modify_decl(decl, modifier)

    def _parse_struct_declarator(self) -> Any:
        info = super()._parse_struct_declarator()
        _innermost(info["decl"]).attributes += self._claim(self._mark(), self._mark())
        return info

    def _parse_struct_or_union_specifier(self) -> Node:
        return self._tagged(super()._parse_struct_or_union_specifier)

    def _parse_enum_specifier(self) -> Node:
        return self._tagged(super()._parse_enum_specifier)

    def _tagged(self, rule: Callable[[], Node]) -> Node:
        first = self._mark()
        node = rule()
        node.attributes = self._claim(first + 1, first + 1)
        if self._token(self._mark() - 1).value == "}":
            node.attributes += self._claim(self._mark(), self._mark())
        return node

    # ---- Declarations ----

    def _parse_declaration_specifiers(self, allow_no_type: bool = False) -> Any:
        """With no type among them the type is `int`, as in old C."""
        spec, saw_type, coord = super()._parse_declaration_specifiers(allow_no_type=True)
        if not saw_type and "auto" not in spec["storage"]:
            spec["type"], saw_type = [c_ast.IdentifierType(["int"], self._here())], True
        return spec, saw_type, coord

    def _parse_decl_body_with_spec(self, spec: Any, saw_type: bool) -> list[Node]:
        outer, self.in_typedef = self.in_typedef, "typedef" in spec["storage"]
        try:
            return super()._parse_decl_body_with_spec(spec, saw_type)
        finally:
            self.in_typedef = outer

    def _parse_declaration_end(self, decls: list[Node]) -> list[Node]:
        if self._peek_type() == "LBRACE" and isinstance(decls[-1].type, c_ast.FuncDecl):
            raise CompileError("a nested function is not supported in device code", decls[-1].coord)
        return super()._parse_declaration_end(decls)

    def _parse_init_declarator(self, id_only: bool = False) -> Any:
        """A name's scope starts before its initialiser: `node *node = malloc(sizeof *node)`."""
        declarator = self._parse_declarator()
        self._scope_stack[-1][_innermost(declarator).declname] = self.in_typedef
        self._typedef_checked_token = None
        initializer = self._parse_initializer() if self._accept("EQUALS") else None
        return {"decl": declarator, "init": initializer}

    def _parse_enumerator(self) -> Node:
        """enumerator: name ('=' constant)?"""
        name = self._parse_identifier_or_typeid()
        value = self._parse_constant_expression() if self._accept("EQUALS") else None
        self._add_identifier(name.name, name.coord)
        return c_ast.Enumerator(name.name, value, name.coord)

    def _parse_type_name(self) -> Any:
        return self._spanned(super()._parse_type_name)

    def _parse_initializer_item(self) -> Node:
        """initializer_item: (designator+ '=' | ID ':')? initializer"""
        if self._peek_type() in _NAMES and self._peek_type(2) == "COLON":
            name = self._parse_identifier_or_typeid()
            self._advance()
            return c_ast.NamedInitializer([name], self._parse_initializer(), name.coord)
        return super()._parse_initializer_item()

    def _parse_designator(self) -> Node:
        """designator: '[' constant ('...' constant)? ']' | '.' ID"""
        if not (bracket := self._accept("LBRACKET")):
            return super()._parse_designator()
        low = self._parse_constant_expression()
        high = self._parse_constant_expression() if self._accept("ELLIPSIS") else low
        self._expect("RBRACKET")
        return syntax.IndexRange(self._tok_coord(bracket), low, high)

    def _parse_array_decl_common(self, base_type: Node, coord: Any = None) -> Node:
        if self._peek_type(2) == "TIMES" and self._peek_type(3) != "RBRACKET":  # a[*p]
            bracket = self._expect("LBRACKET")
            length = self._parse_assignment_expression()
            self._expect("RBRACKET")
            return c_ast.ArrayDecl(base_type, length, [], coord or self._tok_coord(bracket))
        return super()._parse_array_decl_common(base_type, coord)

    # ---- Statements ----

    def _parse_block_item(self) -> Node:
        if self._peek_type() in _NAMES and self._peek_type(2) == "COLON":
            return self._parse_labeled_statement()
        return self._tolerantly(super()._parse_block_item, whole_statement=True)

    def _parse_pragmacomp_or_statement(self) -> Node:
        statement = self._spanned(self._parse_statement)
        if isinstance(statement, syntax.DirectiveStatement) and statement.body is None:
            message = f"'{statement.directive.spelling}' stands alone, so it needs braces here"
            raise CompileError(message, statement.coord)
        return statement

    def _parse_statement(self) -> Node:
        kind, coord = self._peek_type(), self._here()
        if kind == "PPPRAGMA":
            return self._within(limits.DIRECTIVES, self._parse_directive_statement)
        if kind in ("FOR", "WHILE", "DO"):
            return self._within(limits.LOOPS, super()._parse_statement)
        if kind == "TYPEID" and self._peek_type(2) == "COLON":
            return self._parse_labeled_statement()
        if kind == "GOTO" and self._peek_type(2) == "TYPEID":
            return c_ast.Goto(self._skip(whole_statement=True)[1].value, coord)
        if kind == "LOCAL_LABEL":
            names = [token.value for token in self._skip(whole_statement=True)[1::2]]
            return syntax.LocalLabels(coord, names)
        if kind == "ASM" or (kind == "GOTO" and self._peek_type(2) == "TIMES"):
            self._skip(whole_statement=True)
            what = "inline assembly" if kind == "ASM" else "a computed goto"
            error = CompileError(f"{what} is not supported in device code", coord)
            return syntax.Unparsed(coord, error, [])
        return super()._parse_statement()

    def _parse_directive_statement(self) -> Node:
        """directive_statement: PRAGMA statement?"""
        pragma = self._token(self._mark())
        self._advance()
        directive, body = read_pragma(self.lexer, pragma), None
        if directive.applies_to is not Applies.NOTHING:
            if self._peek_type() in ("RBRACE", None) or self._starts_declaration():
                message = f"expected a statement after '{directive.spelling}'"
                raise CompileError(message, directive.at)
            body = self._parse_pragmacomp_or_statement()
        if directive.name in LOOP_TRANSFORMATIONS and isinstance(body, syntax.DirectiveStatement):
            message = "a transformation of another directive is not supported"
            raise CompileError(message, directive.at)
        end = self._token(self._mark() - 1).end
        return syntax.DirectiveStatement(
            directive.at, directive, body, pragma.offset, pragma.end, end
        )

    def _parse_compound_statement(self, *, new_scope: bool = True) -> Node:
        parse = super()._parse_compound_statement
        return self._spanned(lambda: parse(new_scope=new_scope))

    def _parse_labeled_statement(self) -> Node:
        """labeled: (ID | 'default' | 'case' constant ('...' constant)?) ':' statement?"""
        token = self._advance()
        coord = self._tok_coord(token)
        label: syntax.CaseLabel | syntax.NamedLabel
        if token.type == "CASE":
            low = self._parse_constant_expression()
            high = self._parse_constant_expression() if self._accept("ELLIPSIS") else low
            label = syntax.CaseLabel(coord, low, high)
        elif token.type == "DEFAULT":
            label = syntax.CaseLabel(coord, None, None)
        else:
            label = syntax.NamedLabel(coord, token.value)
        self._expect("COLON")
        declares = self._starts_declaration() and self._peek_type(2) != "COLON"
        follows = self._peek_type() != "RBRACE" and not declares
        return syntax.Labeled(coord, label, self._parse_block_item() if follows else None)

    # ---- Expressions ----

    def _parse_expression(self) -> Node:
        if self._token(self._mark() - 1).value == "[" and self._at_section():
            return self._parse_section()
        return self._tolerantly(super()._parse_expression, whole_statement=False)

    def _at_section(self) -> bool:
        first = end = self._mark()
        depth = 0
        while end < len(self.tokens) and (depth := depth + self._nesting(end)) >= 0:
            end += 1
        return len(split_at(":", self.tokens[first:end])) > 1

    def _parse_section(self) -> Node:
        """section: expression? ':' expression? (':' expression?)?"""
        coord = self._here()
        parts: list[Node] = []
        while len(parts) < 3 and (not parts or self._accept("COLON")):
            empty = self._peek_type() in ("COLON", "RBRACKET")
            parts.append(None if empty else self._parse_conditional_expression())
        return syntax.Section(coord, *parts, *[None] * (3 - len(parts)))

    def _parse_conditional_expression(self) -> Node:
        """conditional: binary ('?' expression? ':' conditional)?"""
        condition: Node = self._parse_binary_expression()
        if not self._accept("CONDOP"):
            return condition
        then = None if self._peek_type() == "COLON" else super()._parse_expression()
        self._expect("COLON")
        return c_ast.TernaryOp(
            condition, then, self._parse_conditional_expression(), condition.coord
        )

    def _parse_unary_expression(self) -> Node:
        kind = self._peek_type()
        if kind in _PREFIXES:  # pycparser places these at their operand
            coord = self._here()
            node: Node = super()._parse_unary_expression()
            node.coord = coord
            return node
        if kind == "LAND":
            message = "the address of a label is not supported in device code"
            raise CompileError(message, self._here())
        if kind == "_ALIGNOF" and not self._starts_declaration(self._peek(3)):
            coord = self._tok_coord(self._advance())
            return c_ast.UnaryOp("_Alignof", self._parse_unary_expression(), coord)
        return super()._parse_unary_expression()

    def _parse_primary_expression(self) -> Node:
        if self._peek_type() == "LPAREN" and self._peek_type(2) == "LBRACE":
            block: Node = super()._parse_primary_expression()
            return c_ast.ExprList([block], block.coord)  # or, as a statement, it would be a block
        if self._token(self._mark()).value not in _BUILTINS_OF_TYPES:
            return super()._parse_primary_expression()
        name: Node = self._parse_identifier()
        self._expect("LPAREN")
        first = self._parse_type_name()
        self._expect("COMMA")
        arguments = c_ast.ExprList([first, self._parse_type_name()], name.coord)
        self._expect("RPAREN")
        return c_ast.FuncCall(name, arguments, name.coord)

    def _parse_constant(self) -> Node:
        token = self._advance()
        kind = {"INT_CONST_DEC": "number", "CHAR_CONST": "char"}.get(token.type, "keyword")
        return c_ast.Constant(kind, token.value, self._tok_coord(token))

    def _parse_unified_string_literal(self) -> Any:
        """The constant's value is the list of the adjacent literals."""
        first = self._expect("STRING_LITERAL")
        pieces = [first.value]
        while token := self._accept("STRING_LITERAL"):
            pieces.append(token.value)
        return c_ast.Constant("string", pieces, self._tok_coord(first))


def _parts(declarator: Node) -> list[Node]:
    parts = [declarator]
    while isinstance(parts[-1], _DECLARATORS):
        parts.append(parts[-1].type)
    return parts


def _innermost(declarator: Node) -> Node:
    return _parts(declarator)[-1]
