"""Gives types to calls: of the user's functions, the device library's, and gcc's builtins."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from pycparser import c_ast

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import atomics, constants, expressions, operators, selectors, tree, types
from omp2ptx.frontend.operators import binary, conditional, convert, temporary
from omp2ptx.frontend.scope import Checker
from omp2ptx.frontend.source import Location
from omp2ptx.frontend.syntax import Node
from omp2ptx.frontend.tree import Expr

_Builtin = Callable[[list[Expr], Location], Expr]

# What glibc's macros call under clang with _FORTIFY_SOURCE, and the arguments that they add.
_FORTIFIED = {
    "__printf_chk": (0,),
    "__builtin___sprintf_chk": (1, 2),
    "__builtin___snprintf_chk": (2, 3),
}


def check(checker: Checker, node: Node) -> Expr:
    syntax, at = node.args.exprs if node.args else [], node.coord
    name = node.name.name if isinstance(node.name, c_ast.ID) else ""
    symbol = checker.lookup(name, at) if name else None
    if name in _FORTIFIED and not checker.on_host:
        syntax = [each for index, each in enumerate(syntax) if index not in _FORTIFIED[name]]
        name, symbol = name.removeprefix("__builtin_").strip("_").removesuffix("_chk"), None
    if name and symbol is None and name in _ON_SYNTAX:
        return _ON_SYNTAX[name](checker, syntax, at)
    arguments = [expressions.check(checker, argument) for argument in syntax]
    if isinstance(symbol, tree.Function):
        if checker.on_host:
            return operators.call(symbol, [*arguments], at)
        return _call_declared(checker, symbol, arguments, at)
    if not name or symbol is not None:
        return operators.call(expressions.check(checker, node.name), [*arguments], at)
    if name in _ON_VALUES:
        count, builtin = _ON_VALUES[name]
        if len(arguments) < count:
            raise CompileError(f"too few arguments to '{name}'", at)
        return builtin(arguments, at)
    if result := atomics.builtin(name, arguments, at):
        return result
    plain = name.removeprefix("__builtin_")
    if function := checker.unit.library_function(name) or checker.unit.library_function(plain):
        return operators.call(function, [*arguments], at)
    is_builtin = name.startswith(("__builtin", "__atomic", "__sync", "__c11"))
    problem = "is not supported in device code" if is_builtin else "is not declared"
    raise CompileError(f"the function '{name}' {problem}", at)


def _call_declared(
    checker: Checker, declared: tree.Function, arguments: list[Expr], at: Location
) -> Expr:
    """Calls the variant that fits here, or the device library's function of that name."""
    function = checker.unit.device_function(selectors.choose_variant(checker, declared))
    if not function.type.prototyped and function.definition:
        parameters = tuple(p.type for p in checker.unit.parameters_of(function))
        defined = types.Function(function.type.result, parameters)
        callee = tree.FunctionName(defined, function, at=at)
        return operators.call(callee, [*arguments[: len(parameters)]], at)
    result, wanted = operators.call(function, [*arguments], at), declared.type.result
    if types.VOID in (result.type, wanted) or result.type == wanted:
        return result
    if isinstance(wanted, types.Record) and wanted.size == result.type.size:
        return tree.Convert(wanted, result, at=at)  # the library has its own `div_t`
    return convert(result, wanted)


# ---- Builtins that look at their arguments' syntax ----


def _offsetof(checker: Checker, syntax: list[Node], at: Location) -> Expr:
    def designate(node: Node) -> Expr:
        if isinstance(node, c_ast.ID):
            null = convert(0, types.Pointer(expressions.type_name(checker, syntax[0])))
            return operators.member(operators.deref(null), node.name, at)
        if isinstance(node, c_ast.StructRef):
            return operators.member(designate(node.name), node.field.name, at)
        return operators.index(designate(node.name), expressions.check(checker, node.subscript), at)

    offset = convert(operators.address_of(designate(syntax[1])), types.SIZE)
    value = constants.evaluate(offset)
    return offset if value is None else tree.Constant(types.SIZE, value, at=at)


def _types_compatible(checker: Checker, syntax: list[Node], at: Location) -> Expr:
    a, b = (types.unqualified(expressions.type_name(checker, node)) for node in syntax)
    return tree.Constant(types.INT, int(types.compatible(a, b)), at=at)


def _choose(checker: Checker, syntax: list[Node], at: Location) -> Expr:
    if len(syntax) != 3:
        raise CompileError("__builtin_choose_expr takes three arguments", at)
    choice = expressions.integer(checker, syntax[0], "the choice")
    return expressions.check(checker, syntax[1 if choice else 2])


def _va_arg(checker: Checker, syntax: list[Node], at: Location) -> Expr:
    arguments = operators.value(expressions.check(checker, syntax[0]))
    type_ = types.unqualified(expressions.type_name(checker, syntax[1]))
    if not isinstance(arguments.type, types.Pointer) or type_.size is None:
        raise CompileError("va_arg needs a va_list and a complete type", at)
    return tree.Primitive(type_, "va_arg", [arguments], at=at)


def _type_generic(checker: Checker, syntax: list[Node], at: Location) -> Expr:
    """`__builtin_tgmath(functions..., arguments...)`, which gcc's <tgmath.h> uses."""
    found = [checker.find(node.name) if isinstance(node, c_ast.ID) else None for node in syntax]
    functions = [symbol for symbol in found if isinstance(symbol, tree.Function)]
    arguments = [expressions.check(checker, node) for node in syntax[len(functions) :]]
    signatures = zip(*(function.type.parameters for function in functions), strict=False)
    generic = [index for index, column in enumerate(signatures) if len(set(column)) > 1]
    wanted: types.Type = types.FLOAT
    for given in (argument.type for index, argument in enumerate(arguments) if index in generic):
        if not isinstance(given, types.Arithmetic):
            raise CompileError(f"no function fits an argument of type '{given}'", at)
        is_integer = isinstance(given, types.Integer)
        wanted = operators.common_type(wanted, types.DOUBLE if is_integer else given)
    widened = types.complex_of(wanted) if isinstance(wanted, types.Floating) else wanted
    for candidate in (wanted, widened):
        for function in functions:
            if generic and function.type.parameters[generic[0]] == candidate:
                return _call_declared(checker, function, arguments, at)
    raise CompileError(f"no function fits an argument of type '{wanted}'", at)


_ON_SYNTAX: dict[str, Callable[[Checker, list[Node], Location], Expr]] = {
    "__builtin_offsetof": _offsetof,
    "__builtin_types_compatible_p": _types_compatible,
    "__builtin_choose_expr": _choose,
    "__builtin_va_arg": _va_arg,
    "__builtin_tgmath": _type_generic,
}

# ---- Builtins that look at their arguments' values ----


def _on_copies(count: int, build: Callable[..., Expr]) -> tuple[int, _Builtin]:
    """A builtin that reads its arguments more than once."""

    def builtin(arguments: list[Expr], at: Location) -> Expr:
        before: list[tree.Stmt] = []
        copies = [
            argument
            if constants.evaluate(argument) is not None
            else replace(operators.lvalue(temporary(before, "x", argument)), at=argument.at)
            for argument in arguments[:count]
        ]
        result = build(*copies)
        return tree.Sequence(result.type, before, result, at=at) if before else result

    return count, builtin


def _floating(x: Expr) -> types.Floating:
    if not isinstance(x.type, types.Floating):
        raise CompileError("a floating-point argument is needed here", x.at)
    return x.type


def _is_nan(x: Expr) -> Expr:
    return binary("!=", x, x)


def _outside(x: Expr, limit: float) -> Expr:
    """|x| >= limit, which is false for a NaN."""
    high, low = (tree.Constant(types.unqualified(_floating(x)), v) for v in (limit, -limit))
    return binary("||", binary(">=", x, high), binary("<=", x, low))


def _is_infinite(x: Expr) -> Expr:
    return _outside(x, math.inf)


def _sign_of_infinity(x: Expr) -> Expr:
    return conditional(_is_infinite(x), conditional(binary("<", x, 0), -1, 1), 0)


def _is_finite(x: Expr) -> Expr:
    return operators.unary("!", binary("||", _is_nan(x), _is_infinite(x)))


def _is_normal(x: Expr) -> Expr:
    return binary("&&", _is_finite(x), _outside(x, 2.0 ** (1 - _floating(x).max_exponent)))


def _classify(
    nan: Expr, infinite: Expr, normal: Expr, subnormal: Expr, zero: Expr, x: Expr
) -> Expr:
    small = conditional(binary("==", x, 0), zero, subnormal)
    finite = conditional(_is_normal(x), normal, small)
    return conditional(_is_nan(x), nan, conditional(_is_infinite(x), infinite, finite))


def _sign_bit(x: Expr) -> Expr:
    return binary("<", tree.Primitive(types.integer_of(_floating(x).width, True), "bits", [x]), 0)


def _overflows(op: str, operand_type: types.Type | None, a: Expr, b: Expr, result: Expr) -> Expr:
    """Operands of up to 64 bits give distinct results modulo 2**128."""
    target, wide = operators.deref(result), types.UNSIGNED_INT128
    if operand_type:
        a, b = convert(a, operand_type), convert(b, operand_type)
    for operand in (a, b, target):
        if not isinstance(operand.type, types.Integer) or operand.type.width > 8:
            raise CompileError("an integer of at most 64 bits is needed here", operand.at)
    before: list[tree.Stmt] = []
    exact = temporary(before, "exact", binary(op, convert(a, wide), convert(b, wide)))
    differs = binary("!=", convert(operators.assign(target, exact), wide), exact)
    return tree.Sequence(types.BOOL, before, convert(differs, types.BOOL))


def _complex(real: Expr, imaginary: Expr) -> Expr:
    type_ = types.complex_of(_floating(real))
    x, y = constants.evaluate(real), constants.evaluate(imaginary)
    if x is not None and y is not None:
        return tree.Constant(type_, complex(x.real, y.real))
    return tree.Primitive(type_, "complex", [real, convert(imaginary, real.type)])


def _first_argument(type_: types.Type) -> tuple[int, _Builtin]:
    return 1, lambda arguments, at: convert(arguments[0], type_)


def _primitive(name: str, result: types.Type, *parameters: types.Type) -> tuple[int, _Builtin]:
    def builtin(arguments: list[Expr], at: Location) -> Expr:
        return tree.Primitive(result, name, [*map(convert, arguments, parameters)], at=at)

    return len(parameters), builtin


def _constant(type_: types.Type, value: int | float) -> tuple[int, _Builtin]:
    return 0, lambda arguments, at: tree.Constant(type_, value, at=at)


def _is_constant(arguments: list[Expr], at: Location) -> Expr:
    return tree.Constant(types.INT, int(constants.evaluate(arguments[0]) is not None), at=at)


def _effects_only(arguments: list[Expr], at: Location) -> Expr:
    return tree.Sequence(types.VOID, [tree.Evaluate(operators.value(a)) for a in arguments], None)


def _va_copy(arguments: list[Expr], at: Location) -> Expr:
    target, source = (operators.deref(argument) for argument in arguments[:2])
    return convert(operators.assign(target, source), types.VOID)


_POINTER = types.VOID_POINTER
_SUFFIXES = {
    **dict.fromkeys(("", "f64"), types.DOUBLE),
    **dict.fromkeys(("f", "f32"), types.FLOAT),
    "l": types.LONG_DOUBLE,
    "f16": types.HALF,
}
_CHECKED_TYPES = {
    ("", ""): None,
    ("s", ""): types.INT,
    ("s", "l"): types.LONG,
    ("s", "ll"): types.LONG_LONG,
    ("u", ""): types.UNSIGNED,
    ("u", "l"): types.UNSIGNED_LONG,
    ("u", "ll"): types.UNSIGNED_LONG_LONG,
}
_COMPARISONS = {"greater": ">", "greaterequal": ">=", "less": "<", "lessequal": "<="}
_CHECKED = {"add": "+", "sub": "-", "mul": "*"}
_BUILTINS: dict[str, tuple[int, _Builtin]] = {
    **{
        name + suffix: _constant(type_, value)
        for name, value in (("huge_val", math.inf), ("inf", math.inf), ("nan", math.nan))
        for suffix, type_ in _SUFFIXES.items()
    },
    **{
        name + suffix: _on_copies(1, test)
        for name, test in (("isnan", _is_nan), ("isinf", _is_infinite), ("signbit", _sign_bit))
        for suffix in ("", "f")
    },
    **{f"is{name}": _on_copies(2, partial(binary, op)) for name, op in _COMPARISONS.items()},
    **{
        f"{sign}{name}{width}_overflow": _on_copies(3, partial(_overflows, op, type_))
        for name, op in _CHECKED.items()
        for (sign, width), type_ in _CHECKED_TYPES.items()
    },
    "isfinite": _on_copies(1, _is_finite),
    "isnormal": _on_copies(1, _is_normal),
    "isinf_sign": _on_copies(1, _sign_of_infinity),
    "islessgreater": _on_copies(2, lambda a, b: binary("||", binary("<", a, b), binary(">", a, b))),
    "isunordered": _on_copies(2, lambda a, b: binary("||", _is_nan(a), _is_nan(b))),
    "fpclassify": _on_copies(6, _classify),
    "complex": _on_copies(2, _complex),
    "expect": _first_argument(types.LONG),
    "expect_with_probability": _first_argument(types.LONG),
    "assume_aligned": _first_argument(types.VOID_POINTER),
    "constant_p": (1, _is_constant),
    "dynamic_object_size": _constant(types.SIZE, types.SIZE.maximum),
    "object_size": _constant(types.SIZE, types.SIZE.maximum),
    "prefetch": (1, _effects_only),
    "assume": (1, lambda arguments, at: _effects_only([], at)),
    "unreachable": _primitive("trap", types.VOID),
    "trap": _primitive("trap", types.VOID),
    "alloca": _primitive("alloca", _POINTER, types.SIZE),
    "omp2ptx_copy": _primitive("copy 1", types.VOID, _POINTER, _POINTER, types.SIZE),
    "omp2ptx_fill": _primitive("fill", types.VOID, _POINTER, types.UNSIGNED_CHAR, types.SIZE),
    "va_start": _primitive("va_start", types.VOID, _POINTER),
    "c23_va_start": _primitive("va_start", types.VOID, _POINTER),
    "va_end": (1, _effects_only),
    "va_copy": (2, _va_copy),
}
_ON_VALUES = {f"__builtin_{name}": builtin for name, builtin in _BUILTINS.items()}
