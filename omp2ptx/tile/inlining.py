"""Brings into the nest what subscripts depend on: called functions, and values from the host.

    c[at(m, i, j)]   becomes   c[({ int row = i, column = j; row * <m->stride> + column; })]

where `<m->stride>` is a variable that the host reads once.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import operators, printer, tree, types
from omp2ptx.frontend.traversal import (
    AnyNode,
    base_pointer,
    escaping_variables,
    free_variables,
    map_children,
    root_variable,
    same_expression,
    walk,
    written_variables,
)
from omp2ptx.offload import items
from omp2ptx.offload.context import store
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.tile.rewriting import copied, statements_of, substituted

_MAX_NODES = 2000  # of one function
_MAX_COPIES = 4  # of what follows a statement that may return
_ARITHMETIC = tree.Constant | tree.Convert | tree.Unary | tree.Binary


def inline_calls(code: DeviceCode, nest: tree.Loop) -> tree.Loop:
    return copied(inline_all(code, nest, _can_move_subscripts))


def _can_move_subscripts(type_: types.Function) -> bool:
    is_place = isinstance(type_.result, types.Integer | types.Pointer)
    return is_place or any(map(types.holds_pointer, type_.parameters))


def inline_all(
    code: DeviceCode, whole: AnyNode, matters: Callable[[types.Function], bool] = lambda _: True
) -> AnyNode:
    """The program's own functions, as far as they are simple enough."""
    fixed = set(free_variables(whole)) - set(written_variables(whole)) - escaping_variables(whole)

    def visit(node: tree.Node, active: tuple[tree.Function, ...]) -> tree.Node:
        node = map_children(node, lambda child: visit(child, active))
        if isinstance(node, tree.Call) and isinstance(node.callee, tree.FunctionName):
            function = node.callee.function
            is_wanted = function not in active and matters(function.type)
            if is_wanted and (body := _expansion(code, node, function, fixed)):
                return map_children(body, lambda child: visit(child, (*active, function)))
        return node

    return map_children(whole, lambda child: visit(child, ()))


def _expansion(
    code: DeviceCode, call: tree.Call, function: tree.Function, fixed: set[tree.Variable]
) -> tree.Sequence | None:
    if not function.definition or function.type.variadic or code.in_library(function):
        return None
    try:
        code.check_callable(function)
        definition = function.definition()
    except CompileError:  # reported, with its call chain, when the function is translated
        return None
    nodes = list(walk(definition.body))
    named = {node.variable for node in nodes if isinstance(node, tree.Name)}
    if (
        len(nodes) > _MAX_NODES
        or len(call.arguments) != len(definition.parameters)
        or "weak" in function.attributes
        or any(isinstance(node, tree.Goto | tree.Construct) for node in nodes)
        or any(variable.storage is not tree.Storage.AUTOMATIC for variable in named)
    ):
        return None

    statements: list[tree.Stmt] = []
    changed = set(written_variables(definition.body)) | escaping_variables(definition.body)
    values: dict[tree.Variable, tree.Expr] = {}
    for parameter, argument in zip(definition.parameters, call.arguments, strict=True):
        outer = base_pointer(argument)
        is_outer = isinstance(outer, tree.Name) and outer.variable in fixed
        is_outer |= isinstance(outer, tree.AddressOf) and isinstance(outer.operand, tree.Name)
        target = (
            parameter.type.target if isinstance(parameter.type, types.Pointer) else parameter.type
        )
        is_whole = not any(isinstance(node, tree.Offset) for node in walk(argument))
        if is_outer and is_whole and isinstance(target, types.Record) and parameter not in changed:
            values[parameter] = argument
        else:  # a new variable, as the next argument may call the same function
            copy = operators.temporary(statements, parameter.name, argument, parameter.type)
            values[parameter] = operators.lvalue(copy)
    result = None if call.type == types.VOID else tree.Variable(function.name, call.type)
    body = _Returns(result).removed([substituted(definition.body, values)])
    if body is None:
        return None
    statements += [tree.Declare(result), *body] if result else body
    value = operators.lvalue(result) if result else None
    return tree.Sequence(call.type, statements, value, printer.spell(call), at=call.at)


class _Returns:
    """`if (c) return x; rest` becomes `if (c) result = x; else rest`.

    Where both branches may go on, each gets a copy of the rest, which keeps its guards exact. Once
    the copies are many, a flag says whether the rest is to run.
    """

    def __init__(self, result: tree.Variable | None) -> None:
        self._result, self._copies = result, 0

    def removed(self, statements: list[tree.Stmt]) -> list[tree.Stmt] | None:
        """None if a loop returns."""
        for position, statement in enumerate(statements):
            if not _returns(statement):
                continue
            rest, tail = statements[position + 1 :], None
            match statement:
                case tree.Return(value=value):
                    tail = [store(self._result, value)] if self._result and value else []
                case tree.Block():
                    tail = self.removed(statement.items + rest)
                case tree.If() if not _returns(statement.condition):
                    tail = self._branches(statement, rest)
            return None if tail is None else statements[:position] + tail
        return statements

    def _branches(self, choice: tree.If, rest: list[tree.Stmt]) -> list[tree.Stmt] | None:
        branches = [choice.then, choice.otherwise or tree.Block([])]
        if any(map(_returns, rest)) and not any(map(_ends_by_returning, branches)):
            self._copies += 1
            if self._copies > _MAX_COPIES:
                goes_on = tree.Variable("goes_on", types.INT)
                first, later = self.removed([choice, store(goes_on, 1)]), self.removed(rest)
                if first is None or later is None:
                    return None
                guarded = tree.If(operators.lvalue(goes_on), tree.Block(later))
                return [operators.declare(goes_on, 0), *first, guarded]
        then, otherwise = (self.removed([branch, *rest]) for branch in branches)
        if then is None or otherwise is None:
            return None
        return [tree.If(choice.condition, tree.Block(then), tree.Block(otherwise))]


def _returns(node: tree.Node) -> bool:
    return any(isinstance(each, tree.Return) for each in walk(node))


def _ends_by_returning(statement: tree.Stmt) -> bool:
    return any(isinstance(each, tree.Return) for each in statements_of(statement))


def hoist_members(
    nest: tree.Loop, listed: set[tree.Variable | None], beside_writes: bool
) -> tuple[tree.Loop, dict[tree.Variable, tree.Expr]]:
    """Makes outer variables of the integer and pointer members of structs that the nest only reads;
    or with `beside_writes`, of which it only writes other members.

    Returns each with the expression by which the host reads it.
    """
    kept = set(listed)
    written: dict[tree.Variable | None, list[tree.Member]] = {}
    for node in walk(nest):
        if isinstance(node, tree.Assign | tree.Update):
            anchor = items.anchor_of(node.target)
            through = anchor.pointer.variable if isinstance(anchor.pointer, tree.Name) else None
            if beside_writes and (member := _outermost_member(node.target)):
                written.setdefault(anchor.variable or through, []).append(member)
            else:
                kept.add(anchor.variable or through)
        if isinstance(node, tree.Assign | tree.InitEntry) and isinstance(
            node.value.type, types.Pointer
        ):
            is_member = isinstance(base_pointer(node.value), tree.Member)
            kept.update(() if is_member else _roots(node.value))
        elif isinstance(node, tree.Call):
            kept.update(v for a in node.arguments if types.holds_pointer(a.type) for v in _roots(a))
    outer = set(free_variables(nest)) - kept
    variables: dict[str, tree.Variable] = {}
    values: dict[tree.Variable, tree.Expr] = {}

    def visit(node: tree.Node) -> tree.Node:
        if isinstance(node, tree.AddressOf) and isinstance(node.operand, tree.Member):
            return replace(node, operand=map_children(node.operand, visit))
        node = map_children(node, visit)
        if not isinstance(node, tree.Member) or not isinstance(
            node.type, types.Integer | types.Pointer
        ):
            return node
        whole = node.base
        while isinstance(whole, tree.Member):
            whole = whole.base
        pointer = whole.pointer if isinstance(whole, tree.Deref) else None
        while isinstance(pointer, tree.Convert) and pointer.spelling is None:
            pointer = pointer.operand
        start = pointer.operand if isinstance(pointer, tree.AddressOf) else pointer or whole
        if not (isinstance(start, tree.Name) and start.variable in outer):
            return node
        own = _outermost_member(node)
        if not all(own and _are_apart(own, other) for other in written.get(start.variable, ())):
            return node
        name = printer.spell(node)
        if name not in variables:
            type_ = types.unqualified(node.type)
            variable = variables[name] = tree.Variable(name, type_, node.at)
            variable.host_value = f"__omp2ptx_member{len(values)}"
            outer.add(variable)
            may_be_null = start is pointer
            zero = operators.convert(0, type_)
            values[variable] = tree.Conditional(type_, start, node, zero) if may_be_null else node
        return tree.Name(node.type, variables[name], at=node.at)

    return map_children(nest, visit), values


def _outermost_member(place: tree.Expr) -> tree.Member | None:
    """The `v->a` of `v->a.b[i]`."""
    found = None
    while True:
        if isinstance(place, tree.Member):
            found, place = place, place.base
        elif isinstance(place, tree.Deref) and isinstance(
            pointer := base_pointer(place.pointer), tree.AddressOf
        ):
            place = pointer.operand
        else:
            return found


def _are_apart(first: tree.Member, second: tree.Member) -> bool:
    """Whether they are members of one struct, with no byte in common."""
    low, high = sorted((first.field, second.field), key=lambda field: field.offset)
    size = low.type.size
    return same_expression(first.base, second.base) and 0 < (size or 0) <= high.offset - low.offset


def hoist_quotients(
    nest: tree.Loop, is_constant: Callable[[tree.Variable], bool]
) -> tuple[tree.Loop, dict[tree.Variable, tree.Expr]]:
    """Makes outer variables of such as `(int)(length / dx)`, which a device may round otherwise."""
    values: dict[tree.Variable, tree.Expr] = {}

    def is_plain(node: tree.Node) -> bool:
        if isinstance(node, tree.Name):
            return is_constant(node.variable)
        if isinstance(node, tree.Binary) and node.op in ("/", "%"):
            return isinstance(node.type, types.Floating)
        return isinstance(node, _ARITHMETIC)

    def visit(node: tree.Node) -> tree.Node:
        if not (isinstance(node, tree.Convert) and isinstance(node.type, types.Integer)):
            return map_children(node, visit)
        parts = list(walk(node))
        divides = any(isinstance(part, tree.Binary) and part.op == "/" for part in parts)
        if not (divides and all(map(is_plain, parts))):
            return map_children(node, visit)
        variable = next((v for v, value in values.items() if same_expression(value, node)), None)
        if not variable:
            variable = tree.Variable(printer.spell(node), node.type, node.at)
            variable.host_value, values[variable] = f"__omp2ptx_quotient{len(values)}", node
        return tree.Name(node.type, variable, at=node.at)

    return map_children(nest, visit), values


def _roots(argument: tree.Expr) -> list[tree.Variable | None]:
    pointer = base_pointer(argument)
    return [root_variable(pointer.operand if isinstance(pointer, tree.AddressOf) else pointer)]
