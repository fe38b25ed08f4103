"""From the syntax of specifiers and declarators to types."""

from __future__ import annotations

from dataclasses import replace

from pycparser import c_ast

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, expressions, operators, syntax, tree, types
from omp2ptx.frontend.layout import Member, lay_out, struct_of
from omp2ptx.frontend.scope import Checker
from omp2ptx.frontend.syntax import Node
from omp2ptx.frontend.types import Type

_VA_LIST = struct_of("__va_list_tag", [(name, types.BYTE_POINTER) for name in ("next", "a", "b")])
_BASIC: dict[str, Type] = {
    **{" ".join(sorted(t.name.split())): t for t in types.INTEGERS},
    **dict.fromkeys(("_Bool", "bool"), types.BOOL),
    **dict.fromkeys(("_Float16", "__fp16"), types.HALF),
    **dict.fromkeys(("float", "_Float32"), types.FLOAT),
    **dict.fromkeys(("double", "_Float64", "_Float32x"), types.DOUBLE),
    **dict.fromkeys(("double long", "_Float64x", "__float80"), types.LONG_DOUBLE),
    **dict.fromkeys(("_Float128", "__float128"), types.FLOAT128),
    "": types.INT,
    "void": types.VOID,
    "__bf16": types.BFLOAT16,
    "__int128_t": types.INT128,
    "__uint128_t": types.UNSIGNED_INT128,
    "__builtin_va_list": types.Array(_VA_LIST, 1),
}
_LARGEST_ALIGNMENT = 16
_FOREIGN_LAYOUTS = ("ms_struct", "scalar_storage_order")
_MODE_WIDTHS = {"QI": 1, "byte": 1, "HI": 2, "SI": 4, "DI": 8, "word": 8, "pointer": 8, "TI": 16}


def type_of(checker: Checker, node: Node) -> Type:
    """The type of a declaration, a type name or any part of a declarator."""
    match node:
        case c_ast.Decl() | c_ast.Typedef() | c_ast.Typename():
            return _with_attributes(checker, type_of(checker, node.type), node)
        case c_ast.TypeDecl():
            return types.qualified(type_of(checker, node.type), frozenset(node.quals or ()))
        case c_ast.PtrDecl():
            return types.Pointer(type_of(checker, node.type), qualifiers=frozenset(node.quals))
        case c_ast.ArrayDecl():
            return _array(checker, node)
        case c_ast.FuncDecl():
            return _function(checker, node)
    # Declarators share their specifier, which must be read once, before any of them is in scope.
    known = checker.scope.specifiers
    if node.coord not in known:
        known[node.coord] = _specified(checker, node)
    return known[node.coord]


def _specified(checker: Checker, node: Node) -> Type:
    match node:
        case c_ast.IdentifierType():
            return _named(checker, node)
        case c_ast.Struct() | c_ast.Union():
            return _record(checker, node)
        case c_ast.Enum():
            return _enum(checker, node)
        case c_ast.TypeOf():
            if isinstance(node.expr, c_ast.Typename):
                type_ = type_of(checker, node.expr)
            else:
                type_ = expressions.check(checker, node.expr).type
            return types.unqualified(type_) if node.op == "typeof_unqual" else type_
    return types.Opaque("_BitInt")


def parameter_type(checker: Checker, node: Node) -> Type:
    """A parameter's type: arrays and functions are pointers there."""
    if isinstance(node.type, c_ast.ArrayDecl):
        qualifiers = frozenset(node.type.dim_quals) - {"static"}
        return types.Pointer(type_of(checker, node.type.type), qualifiers=qualifiers)
    type_ = type_of(checker, node)
    if isinstance(type_, types.Array):
        return types.Pointer(type_.element)
    return types.Pointer(type_) if isinstance(type_, types.Function) else type_


def attribute(node: Node, name: str) -> syntax.Attribute | None:
    return next((found for found in node.attributes if found.name == name), None)


def requested_alignment(checker: Checker, node: Node) -> int:
    """The largest alignment that `aligned` or `_Alignas` asks for; 0 if neither does."""
    requests = [
        a.arguments[0] if a.arguments else None for a in node.attributes if a.name == "aligned"
    ]
    requests += [specifier.alignment for specifier in getattr(node, "align", None) or ()]
    return max((_alignment(checker, request) for request in requests), default=0)


def _alignment(checker: Checker, request: Node | None) -> int:
    if request is None:
        return _LARGEST_ALIGNMENT
    if isinstance(request, c_ast.Typename):
        return type_of(checker, request).alignment
    alignment = expressions.integer(checker, request, "an alignment")
    if alignment < 0 or alignment.bit_count() > 1:
        raise CompileError("an alignment must be a power of two", request.coord)
    return alignment


def _with_attributes(checker: Checker, type_: Type, node: Node) -> Type:
    if not node.attributes:
        return type_
    if vector := attribute(node, "vector_size") or attribute(node, "ext_vector_type"):
        plain = vector.arguments and isinstance(type_, types.Arithmetic)
        width = expressions.integer(checker, vector.arguments[0], "a size") if plain else None
        type_ = types.Opaque(node.name if isinstance(node, c_ast.Typedef) else "vector", width)
    if (mode := attribute(node, "mode")) and mode.arguments:
        width = _MODE_WIDTHS.get(getattr(mode.arguments[0], "name", "").strip("_"))
        if not width or not isinstance(type_, types.Integer):
            return types.Opaque(node.name or "machine mode")
        type_ = types.qualified(types.integer_of(width, type_.signed), type_.qualifiers)
    if isinstance(node, c_ast.Typedef) and (alignment := requested_alignment(checker, node)):
        type_ = replace(type_, aligned=alignment)
    return type_


def _named(checker: Checker, node: Node) -> Type:
    words = sorted(node.names)
    if words == ["char"]:
        return checker.unit.char
    is_complex = "_Complex" in words
    words = [word for word in words if word != "_Complex"] or ["double"]
    if "char" not in words and words != ["int"]:
        words = [word for word in words if word not in ("int", "signed")]
    type_ = _BASIC.get(" ".join(words))
    if type_ is None and len(words) == 1:
        found = checker.lookup(words[0], node.coord)
        type_ = found if isinstance(found, Type) else None
    if is_complex and isinstance(type_, types.Floating):
        return types.complex_of(type_)
    return types.Opaque(" ".join(node.names)) if type_ is None or is_complex else type_


def _array(checker: Checker, node: Node) -> Type:
    element = type_of(checker, node.type)
    if isinstance(element, types.Void | types.Function):
        raise CompileError(f"there are no arrays of '{element}'", node.coord)
    if node.dim is None or getattr(node.dim, "name", None) == "*":
        return types.Array(element, None)
    bound = tree.Variable("array length", types.SIZE, node.coord)
    try:
        length = expressions.check(checker, node.dim)
    except CompileError:
        if not (checker.on_host or checker.in_prototype):
            raise
        return types.Array(element, None, None if checker.in_prototype else bound)
    if isinstance(constant := constants.evaluate(length), int):
        if constant < 0:
            raise CompileError("an array's length is negative", node.coord)
        return types.Array(element, constant)
    if checker.in_prototype:
        return types.Array(element, None)
    checker.bounds.append(operators.declare(bound, length))
    return types.Array(element, None, bound)


def _function(checker: Checker, node: Node) -> Type:
    result = types.unqualified(type_of(checker, node.type))
    listed = node.args.params if node.args else []
    if not listed or isinstance(listed[0], c_ast.ID):
        return types.Function(result, (), prototyped=False)
    parameters = []
    outer, checker.in_prototype = checker.in_prototype, True
    try:
        with checker.nested() as scope:
            for parameter in listed:
                if not isinstance(parameter, c_ast.EllipsisParam):
                    parameters.append(types.unqualified(parameter_type(checker, parameter)))
                    scope.names[parameter.name] = tree.Variable(parameter.name, parameters[-1])
    finally:
        checker.in_prototype = outer
    variadic = isinstance(listed[-1], c_ast.EllipsisParam)
    return types.Function(result, () if parameters == [types.VOID] else tuple(parameters), variadic)


def _record(checker: Checker, node: Node) -> Type:
    keyword = "union" if isinstance(node, c_ast.Union) else "struct"
    for name in _FOREIGN_LAYOUTS:
        if foreign := attribute(node, name):
            raise CompileError(f"'{name}' is not supported in device code", foreign.coord)
    found = None
    if node.name:
        here_only = node.decls is not None and checker.scopes
        found = checker.scope.tags.get(node.name) if here_only else checker.find_tag(node.name)
    if not isinstance(found, types.Record):
        found = types.Record(types.RecordDefinition(keyword, node.name))
        if node.name:
            checker.scope.tags[node.name] = found
    if node.decls is not None:
        found.definition.keyword, found.definition.load = keyword, None
        members = [_member(checker, d, node) for d in node.decls if isinstance(d, c_ast.Decl)]
        found.definition.known = lay_out(
            [member for member in members if member],
            is_union=keyword == "union",
            aligned=requested_alignment(checker, node),
            pack=checker.unit.packing_at(node.coord.offset),
        )
    return found


def _member(checker: Checker, node: Node, record: Node) -> Member | None:
    type_ = type_of(checker, node)
    bits = None if node.bitsize is None else expressions.integer(checker, node.bitsize, "a width")
    if node.name is None and bits is None:
        if not (isinstance(type_, types.Record) and type_.definition.tag is None):
            return None
    elif types.element_of(type_).size is None or types.is_variable_length(type_):
        message = f"the member '{node.name}' has the type '{type_}', whose size is not known"
        raise CompileError(message, node.coord)
    if bits is not None and not (isinstance(type_, types.Integer) and 0 <= bits <= type_.bits):
        raise CompileError(f"a bit-field of type '{type_}' cannot be {bits} bits", node.coord)
    packed = bool(attribute(node, "packed") or attribute(record, "packed"))
    return Member(node.name, type_, bits, packed, requested_alignment(checker, node))


def _enum(checker: Checker, node: Node) -> Type:
    fixed = type_of(checker, node.underlying_type) if node.underlying_type else None
    if node.values is None:
        return fixed or checker.find_tag(node.name) or types.UNSIGNED
    values: dict[str, int] = {}
    value = -1
    for item in node.values.enumerators:
        given = item.value is not None
        value = expressions.integer(checker, item.value, "an enumerator") if given else value + 1
        values[item.name] = value
        own = fixed or _smallest_holding([value], types.INT.width, prefer_signed=True)
        checker.scope.names[item.name] = tree.Constant(own, value)
    short = attribute(node, "packed") or checker.unit.settings.short_enums
    type_ = fixed or _smallest_holding([*values.values()], 1 if short else 4, prefer_signed=False)
    for name, value in values.items():
        if types.INT.wrap(value) != value:
            checker.scope.names[name] = tree.Constant(type_, value)
    declared = replace(type_, enumeration=True) if isinstance(type_, types.Integer) else type_
    if node.name:
        checker.scope.tags[node.name] = declared
    return declared


def _smallest_holding(values: list[int], width: int, prefer_signed: bool) -> types.Integer:
    low, high = min(values), max(values)
    ordered = sorted(types.INTEGERS, key=lambda t: (t.width, t.signed != prefer_signed))
    fitting = (t for t in ordered if t.width >= width and t.minimum <= low and high <= t.maximum)
    return next(fitting, types.INT128)
