"""Builds typed expressions by C's rules of conversion. The checker and the passes both use it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, tree, types
from omp2ptx.frontend.source import Location
from omp2ptx.frontend.tree import Expr
from omp2ptx.frontend.types import Arithmetic, Complex, Floating, Integer, Pointer, Type

Operand = Expr | tree.Variable | int

_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_INTEGER_ONLY = ("%", "&", "|", "^", "<<", ">>")


def lvalue(operand: Operand) -> Expr:
    """The operand as it stands: an array stays an array."""
    if isinstance(operand, tree.Variable):
        return tree.Name(operand.type, operand)
    if isinstance(operand, int):
        small = types.INT.minimum <= operand <= types.INT.maximum
        return tree.Constant(types.INT if small else types.LONG, int(operand))
    return operand


def value(operand: Operand) -> Expr:
    """The operand where a value is wanted: arrays and functions decay."""
    node = lvalue(operand)
    if isinstance(node.type, Arithmetic):
        return node
    if isinstance(node.type, types.Array):
        return tree.AddressOf(Pointer(node.type.element), node, at=node.at)
    if isinstance(node.type, types.Function):
        return address_of(node)
    if isinstance(node.type, types.Opaque):
        raise CompileError(f"the type '{node.type}' is not supported in device code", node.at)
    return node


def is_lvalue(node: Expr) -> bool:
    if isinstance(node, tree.Member | tree.Part):
        return is_lvalue(node.base)
    return isinstance(node, tree.Name | tree.Deref | tree.String)


def convert(operand: Operand, type_: Type) -> Expr:
    node, type_ = value(operand), types.unqualified(type_)
    if node.type is type_ and isinstance(type_, Arithmetic):
        return node
    node = node if node.type == type_ else unrounded(node)
    source = types.unqualified(node.type)
    if source == type_ and (not isinstance(type_, Pointer) or types.compatible(source, type_)):
        return node
    scalars = types.is_scalar(source) and types.is_scalar(type_)
    mixed = {type(source), type(type_)} in ({Pointer, Floating}, {Pointer, Complex})
    if mixed or not (scalars or isinstance(type_, types.Void)):
        raise CompileError(f"cannot convert '{node.type}' to '{type_}'", node.at)
    converted = tree.Convert(type_, node, at=node.at)
    foldable = isinstance(node, tree.Constant) and not isinstance(type_, Pointer)
    folded = constants.evaluate(converted) if foldable else None
    return converted if folded is None else tree.Constant(type_, folded, at=node.at)


def unrounded(node: Expr) -> Expr:
    return node.operand if isinstance(node, tree.Convert) and node.excess else node


def _with_excess_precision(result: Expr, *operands: Expr) -> Expr:
    """As in gcc, arithmetic on 16-bit floats has their type but is not rounded until stored."""
    reals = [operand.type for operand in operands if not isinstance(operand.type, Integer)]
    if result.type == types.FLOAT and types.FLOAT not in reals:
        return tree.Convert(types.unqualified(reals[0]), result, excess=True, at=result.at)
    return result


def promoted_type(node: Expr) -> Type:
    type_ = types.unqualified(node.type)
    if isinstance(type_, Floating) and type_.width < 4:
        return types.FLOAT
    if not isinstance(type_, Integer):
        return type_
    bits = _bitfield_width(node)
    if bits is not None and bits <= 32:
        return types.INT if bits < 32 or type_.signed else types.UNSIGNED
    return types.INT if type_.rank < types.INT.rank else type_


def _bitfield_width(node: Expr | None) -> int | None:
    if isinstance(node, tree.Assign | tree.Update):
        return _bitfield_width(node.target)
    if isinstance(node, tree.Sequence):
        return _bitfield_width(node.value)
    return node.field.bits if isinstance(node, tree.Member) else None


def promote(operand: Operand) -> Expr:
    node = value(operand)
    return convert(node, promoted_type(node))


def promote_argument(operand: Operand) -> Expr:
    """The default argument promotions."""
    node = value(operand)
    if node.type == types.FLOAT:
        return convert(node, types.DOUBLE)
    return node if isinstance(node.type, Floating) else promote(node)


def common_type(a: Type, b: Type) -> Type:
    """The usual arithmetic conversions, on promoted types."""
    assert isinstance(a, Arithmetic)
    assert isinstance(b, Arithmetic)
    if a is b and isinstance(a, Integer):
        return a
    if isinstance(a, Integer) and isinstance(b, Integer):
        high, low = sorted((a, b), key=lambda t: (t.rank, not t.signed), reverse=True)
        if high.signed and not low.signed and high.width == low.width:
            return next(t for t in types.INTEGERS if t.rank == high.rank and not t.signed)
        return high
    real = max((t.part if isinstance(t, Complex) else t for t in (a, b)), key=lambda t: t.rank)
    is_complex = isinstance(a, Complex) or isinstance(b, Complex)
    return types.complex_of(real) if is_complex and isinstance(real, Floating) else real


def operand_type(own: Type, common: Type) -> Type:
    """A real operand of complex arithmetic stays real, as C requires."""
    return common.part if isinstance(common, Complex) and not isinstance(own, Complex) else common


def _check_operands(op: str, left: Expr, right: Expr, at: Location | None) -> None:
    wanted = Integer if op in _INTEGER_ONLY else Arithmetic
    ordered = op in _COMPARISONS[:4] and Complex in (type(left.type), type(right.type))
    if not (isinstance(left.type, wanted) and isinstance(right.type, wanted)) or ordered:
        raise CompileError(f"invalid operands to '{op}': '{left.type}' and '{right.type}'", at)


def binary(op: str, a: Operand, b: Operand, at: Location | None = None) -> Expr:
    left, right = value(a), value(b)
    at = at or left.at
    if op in ("&&", "||"):
        return tree.Logical(types.INT, op, condition(left), condition(right), at=at)
    has_pointer = isinstance(left.type, Pointer) or isinstance(right.type, Pointer)
    if has_pointer and (result := _pointer_operation(op, left, right, at)):
        return result
    _check_operands(op, left, right, at)
    written = left, right
    left, right = promote(left), promote(right)
    if op in ("<<", ">>"):
        return tree.Binary(types.unqualified(left.type), op, left, right, at=at)
    common = types.unqualified(common_type(left.type, right.type))
    if op in _COMPARISONS:
        return tree.Compare(types.INT, op, convert(left, common), convert(right, common), at=at)
    left, right = (convert(side, operand_type(side.type, common)) for side in (left, right))
    return _with_excess_precision(tree.Binary(common, op, left, right, at=at), *written)


def _pointer_operation(op: str, left: Expr, right: Expr, at: Location | None) -> Expr | None:
    if op in _COMPARISONS:
        pointer = left.type if isinstance(left.type, Pointer) else right.type
        return tree.Compare(types.INT, op, convert(left, pointer), convert(right, pointer), at=at)
    if op == "+" and isinstance(left.type, Integer):
        left, right = right, left
    if op not in ("+", "-") or not isinstance(left.type, Pointer):
        return None
    step = size_of(left.type.target, at)
    if isinstance(right.type, Integer):
        index = convert(right, types.LONG)
        index = unary("-", index) if op == "-" else index
        return tree.Offset(types.unqualified(left.type), left, index, at=at)
    if op == "-" and isinstance(right.type, Pointer):
        distance = binary("-", convert(left, types.LONG), convert(right, types.LONG), at)
        return binary("/", distance, convert(step, types.LONG), at)
    return None


def unary(op: str, operand: Operand, at: Location | None = None) -> Expr:
    node = value(operand)
    at = at or node.at
    if op == "!":
        return binary("==", condition(node), 0, at)
    if not isinstance(node.type, (Integer, Complex) if op == "~" else Arithmetic):
        raise CompileError(f"invalid operand to '{op}': '{node.type}'", at)
    wide = promote(node)
    type_ = types.unqualified(wide.type)
    result = tree.Convert(type_, wide, at=at) if op == "+" else tree.Unary(type_, op, wide, at=at)
    return _with_excess_precision(result, node)


def condition(operand: Operand) -> Expr:
    node = value(operand)
    if not types.is_scalar(node.type):
        raise CompileError(f"a scalar is needed here, not '{node.type}'", node.at)
    return unrounded(node)


def conditional(test: Operand, a: Operand, b: Operand, at: Location | None = None) -> Expr:
    then, otherwise = value(a), value(b)
    type_: Type
    if isinstance(then.type, Arithmetic) and isinstance(otherwise.type, Arithmetic):
        type_ = common_type(promoted_type(then), promoted_type(otherwise))
    elif types.VOID in (then.type, otherwise.type):
        type_ = types.VOID
    elif isinstance(then.type, Pointer) and isinstance(otherwise.type, Pointer):
        null = constants.evaluate(then) == 0 and then.type == types.VOID_POINTER
        wider = otherwise.type == types.VOID_POINTER and constants.evaluate(otherwise) != 0
        target = (otherwise.type if null or wider else then.type).target
        qualifiers = then.type.target.qualifiers | otherwise.type.target.qualifiers
        type_ = Pointer(types.qualified(target, qualifiers))
    else:
        type_ = otherwise.type if isinstance(otherwise.type, Pointer) else then.type
    type_ = types.unqualified(type_)
    arms = convert(then, type_), convert(otherwise, type_)
    result = tree.Conditional(type_, condition(test), *arms, at=at)
    return _with_excess_precision(result, then, otherwise)


def extreme(side: str, values: Iterable[Operand]) -> Expr:
    """The least ("<") or greatest (">") of values that may each be evaluated more than once."""
    return reduce(lambda a, b: conditional(binary(side, a, b), a, b), map(value, values))


def _target(operand: Operand) -> Expr:
    node = lvalue(operand)
    if not is_lvalue(node) or isinstance(node.type, types.Array | types.Function):
        raise CompileError("this expression cannot be assigned to", node.at)
    return value(node)


def assign(a: Operand, b: Operand, at: Location | None = None) -> Expr:
    target = _target(a)
    type_ = types.unqualified(target.type)
    return tree.Assign(type_, target, convert(b, type_), at=at or target.at)


def update(
    op: str, a: Operand, b: Operand, at: Location | None = None, postfix: bool = False
) -> Expr:
    """`a op= b`"""
    target = _target(a)
    type_ = types.unqualified(target.type)
    match unrounded(binary(op, target, b, at)):
        case tree.Offset(index=index) if isinstance(type_, Pointer):
            return tree.Update(type_, "+", target, index, type_, postfix, at=at)
        case tree.Binary(type=common, right=operand) if isinstance(type_, Arithmetic):
            return tree.Update(type_, op, target, operand, common, postfix, at=at)
    raise CompileError(f"invalid operands to '{op}='", at)


def address_of(operand: Operand, at: Location | None = None) -> Expr:
    node = lvalue(operand)
    at = at or node.at
    if isinstance(node, tree.Member) and node.field.bits is not None:
        raise CompileError(f"cannot take the address of the bit-field '{node.field.name}'", at)
    if isinstance(node, tree.Deref) and isinstance(node.type, types.Function):
        return node.pointer
    if not is_lvalue(node) and not isinstance(node, tree.FunctionName):
        raise CompileError("cannot take the address of this expression", at)
    return tree.AddressOf(Pointer(node.type), node, at=at)


def deref(operand: Operand, at: Location | None = None) -> Expr:
    node = value(operand)
    if not isinstance(node.type, Pointer):
        raise CompileError(f"'{node.type}' is not a pointer or an array", at or node.at)
    return tree.Deref(node.type.target, node, at=at or node.at)


def index(base: Operand, subscript: Operand, at: Location | None = None) -> Expr:
    return deref(binary("+", base, subscript, at), at)


def member(operand: Operand, name: str, at: Location | None = None) -> Expr:
    node = lvalue(operand)
    if not isinstance(node.type, types.Record):
        raise CompileError(f"'{node.type}' is not a struct or union", at)
    if not (path := node.type.path_to(name)):
        problem = "is incomplete" if node.type.size is None else f"has no member '{name}'"
        raise CompileError(f"'{node.type}' {problem}", at)
    for field in path:
        node = tree.Member(types.qualified(field.type, node.type.qualifiers), node, field, at=at)
    return node


def size_of(type_: Type, at: Location | None = None) -> Expr:
    if isinstance(type_, types.Array) and types.is_variable_length(type_):
        return binary("*", length_of(type_), size_of(type_.element, at))
    size = 1 if isinstance(type_, types.Void | types.Function) else type_.size
    if size is None:
        is_opaque = isinstance(type_, types.Opaque)
        problem = "not supported in device code" if is_opaque else "incomplete"
        raise CompileError(f"the type '{type_}' is {problem}", at)
    return tree.Constant(types.SIZE, size, at=at)


def length_of(array: types.Array) -> Expr:
    return lvalue(array.bound) if array.bound else tree.Constant(types.SIZE, array.length or 0)


def call(
    callee: Expr | tree.Function, arguments: list[Operand], at: Location | None = None
) -> Expr:
    if isinstance(callee, tree.Function):
        callee = tree.FunctionName(callee.type, callee, at=at)
    if not isinstance(callee, tree.FunctionName):
        callee = value(callee)
    type_ = callee.type.target if isinstance(callee.type, Pointer) else callee.type
    if not isinstance(type_, types.Function):
        raise CompileError(f"'{callee.type}' is not a function", at)
    fixed = len(type_.parameters)
    takes_more = type_.variadic or not type_.prototyped
    if len(arguments) < fixed or (len(arguments) > fixed and not takes_more):
        raise CompileError(f"too {'few' if len(arguments) < fixed else 'many'} arguments", at)
    converted = [convert(a, t) for a, t in zip(arguments, type_.parameters, strict=False)]
    converted += map(promote_argument, arguments[fixed:])
    for argument in converted:
        if not types.is_complete(argument.type):
            raise CompileError(f"an argument cannot have the type '{argument.type}'", argument.at)
    return tree.Call(types.unqualified(type_.result), callee, converted, at=at)


def declare(variable: tree.Variable, initial: Operand | None = None) -> tree.Declare:
    if initial is None:
        return tree.Declare(variable)
    entry = tree.InitEntry(0, convert(initial, variable.type))
    return tree.Declare(variable, tree.Initializer([entry]))


def temporary(
    statements: list[tree.Stmt], name: str, initial: Operand, type_: Type | None = None
) -> tree.Variable:
    """Declares, at the end of `statements`, a new variable that holds a value."""
    variable = tree.Variable(name, types.unqualified(type_ or value(initial).type))
    statements.append(declare(variable, initial))
    return variable
