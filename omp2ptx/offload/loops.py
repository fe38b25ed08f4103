"""Loops in OpenMP's canonical form, and their logical iterations."""

from __future__ import annotations

from dataclasses import dataclass, replace

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, operators, tree, types
from omp2ptx.frontend.operators import Operand, binary, conditional, convert, temporary
from omp2ptx.frontend.traversal import (
    constructs_in,
    free_variables,
    only_statement,
    without_conversions,
    written_variables,
)

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}


@dataclass(frozen=True)
class CanonicalLoop:
    """`for (variable = lower; variable op bound; variable += step)`, with a step of type long."""

    variable: tree.Variable
    lower: tree.Expr
    op: str
    bound: tree.Expr
    step: tree.Expr
    source: tree.Loop

    @property
    def declares_variable(self) -> bool:
        return isinstance(self.source.init[0], tree.Declare)

    @property
    def counter_type(self) -> types.Integer:
        """Holds the trip count."""
        return types.UNSIGNED if (self.variable.type.size or 0) <= 4 else types.SIZE

    def trip_count(self) -> tree.Expr:
        first = convert(self.lower, self.bound.type)
        down = self.op in (">", ">=") or (self.op == "!=" and constants.evaluate(self.step) == -1)
        low, high = (self.bound, first) if down else (first, self.bound)
        if isinstance(self.bound.type, types.Pointer):
            distance = convert(binary("-", high, low), types.SIZE)
        else:
            unsigned = types.integer_of(self.bound.type.size or 8, False)
            distance = binary("-", convert(high, unsigned), convert(low, unsigned))
        if self.op == "!=":  # a narrow variable may wrap around on its way
            own = types.integer_of(self.variable.type.size or 8, False)
            return convert(convert(distance, own), self.counter_type)
        stride = convert(operators.unary("-", self.step) if down else self.step, distance.type)
        last = binary("-", distance, 1) if self.op in "<>" else distance
        count = convert(binary("+", binary("/", last, stride), 1), self.counter_type)
        return conditional(binary(self.op, first, self.bound), count, 0)

    def value_at(self, index: Operand) -> tree.Expr:
        """The variable's value in a logical iteration."""
        if isinstance(self.variable.type, types.Pointer):
            return binary("+", self.lower, binary("*", convert(index, types.LONG), self.step))
        wrapping = types.integer_of(max(4, self.variable.type.size or 0), False)
        moved = binary("*", convert(index, wrapping), convert(self.step, wrapping))
        return convert(binary("+", convert(self.lower, wrapping), moved), self.variable.type)

    def evaluated(self, before: list[tree.Stmt]) -> CanonicalLoop:
        """The loop with its expressions computed once, at the end of `before`."""

        def once(name: str, value: tree.Expr) -> tree.Expr:
            known = constants.evaluate(value) is not None
            return value if known else operators.lvalue(temporary(before, name, value))

        return replace(
            self,
            lower=once("lower", self.lower),
            bound=once("bound", self.bound),
            step=once("step", self.step),
        )


@dataclass(frozen=True)
class Nest:
    """The loops whose iterations are shared out, outermost first.

    Where a collapsed loop is not perfectly nested, or its bounds depend on an outer one, it and
    those inside it are part of `body`, and run in order.
    """

    loops: list[CanonicalLoop]
    body: tree.Stmt
    variables: list[tree.Variable]  # of all the collapsed loops

    @property
    def is_whole(self) -> bool:
        return len(self.loops) == len(self.variables)


def nest(statement: tree.Stmt | None, depth: int, owner: tree.Node) -> Nest:
    loops: list[CanonicalLoop] = []
    variables: list[tree.Variable] = []
    for level in range(depth):
        direct = only_statement(statement)
        found = [direct] if isinstance(direct, tree.Loop) else []
        if level and isinstance(direct, tree.Block):
            found = [
                item for item in map(only_statement, direct.items) if isinstance(item, tree.Loop)
            ]
        if len(found) != 1:
            wanted = "a 'for' loop" if depth == 1 else f"a nest of {depth} 'for' loops"
            raise CompileError(f"this directive needs {wanted} after it", owner.at)
        loop = canonical(found[0])
        used = {v for part in (loop.lower, loop.bound, loop.step) for v in free_variables(part)}
        if len(loops) == level and found[0] is direct and used.isdisjoint(variables):
            loops.append(loop)
        variables.append(loop.variable)
        statement = loop.source.body
    return Nest(loops, loops[-1].source.body, variables)


def canonical(loop: tree.Loop) -> CanonicalLoop:
    def refuse(problem: str) -> CompileError:
        return CompileError(f"this loop cannot be shared out: {problem}", loop.at)

    match loop.init:
        case [tree.Declare(variable=variable, initializer=tree.Initializer(entries=[entry]))]:
            lower = entry.value
        case [
            tree.Evaluate(expression=tree.Assign(target=tree.Name(variable=variable), value=lower))
        ]:
            pass
        case [*_, tree.Declare(variable=variable)] if types.bounds_of(variable.type):
            raise refuse(f"'{variable.name}' points to rows of variable length; declare it earlier")
        case _:
            raise refuse("it must start by setting one variable, as in 'for (int i = 0; ...)'")
    if not isinstance(variable.type, types.Integer | types.Pointer):
        raise refuse(f"'{variable.name}' must be an integer or a pointer")
    if isinstance(loop.init[0], tree.Declare) and variable in free_variables(lower):
        raise refuse(f"its start must not depend on '{variable.name}'")

    def is_variable(operand: tree.Expr) -> bool:
        inner = without_conversions(operand)
        return isinstance(inner, tree.Name) and inner.variable is variable

    test = loop.condition
    if (
        not isinstance(test, tree.Compare)
        or test.op == "=="
        or is_variable(test.left) == is_variable(test.right)
    ):
        raise refuse(f"it must compare '{variable.name}' with a bound, using <, <=, >, >= or !=")
    op, bound = (test.op, test.right) if is_variable(test.left) else (_MIRRORED[test.op], test.left)
    step = _step(loop.step, variable) if loop.step else None
    if step is None:
        raise refuse(f"each iteration must add a fixed amount to '{variable.name}'")
    if isinstance(bound.type, types.Floating) or variable in free_variables(bound):
        raise refuse(f"its bound must be an integer that does not depend on '{variable.name}'")
    known = constants.evaluate(step)
    if op == "!=" and known not in (1, -1):
        raise refuse("with '!=' the step must be 1 or -1")
    if isinstance(known, int) and op != "!=" and (known == 0 or (known > 0) != op.startswith("<")):
        raise refuse("its step does not lead towards its bound")
    change = written_variables(loop.body).get(variable)
    if change and not any(variable in c.variables("private") for c in constructs_in(loop.body)):
        message = f"the loop's variable '{variable.name}' must not change in its body"
        raise CompileError(message, change.at)
    return CanonicalLoop(variable, lower, op, bound, step, loop)


def _step(node: tree.Expr, variable: tree.Variable) -> tree.Expr | None:
    def is_variable(operand: tree.Expr) -> bool:
        inner = without_conversions(operand)
        return isinstance(inner, tree.Name) and inner.variable is variable

    if isinstance(node, tree.Update) and is_variable(node.target):
        op, amount = node.op, node.operand
    elif isinstance(node, tree.Assign) and is_variable(node.target):
        match without_conversions(node.value):
            case tree.Offset(pointer=base, index=amount) if is_variable(base):
                op = "+"
            case tree.Binary(op=op, left=left, right=amount) if is_variable(left):
                pass
            case tree.Binary(op="+", left=amount, right=right) if is_variable(right):
                op = "+"
            case _:
                return None
    else:
        return None
    if (
        op not in "+-"
        or not isinstance(amount.type, types.Integer)
        or variable in free_variables(amount)
    ):
        return None
    step = convert(convert(amount, types.integer_of(amount.type.width, True)), types.LONG)
    return operators.unary("-", step) if op == "-" else step


def known_count(loop: tree.Loop) -> int | None:
    """Of any loop's iterations, if that is a constant."""
    if not loop.test_first and loop.condition and constants.evaluate(loop.condition) == 0:
        return 1
    try:
        count = constants.evaluate(canonical(loop).trip_count())
    except CompileError:
        return None
    return count if isinstance(count, int) else None


def may_run(loop: tree.Loop, times: int) -> bool:
    count = known_count(loop)
    return count is None or count >= times


def collapse_depth(construct: tree.Construct) -> int:
    value = construct.value("collapse")
    return constants.integer(value, "the argument of 'collapse'") if value else 1


def counted(
    counter: tree.Variable, first: Operand, end: Operand, body: list[tree.Stmt], stride: Operand = 1
) -> tree.Loop:
    """`for (counter = first; counter < end; counter += stride) body`"""
    step = operators.update("+", counter, stride)
    return tree.Loop(
        [operators.declare(counter, first)], binary("<", counter, end), step, tree.Block(body)
    )


def iteration(variables: dict[tree.Variable, tree.Expr], body: tree.Stmt) -> tree.Stmt:
    """One run of a loop's body, with its variables set. `continue` in it ends that run."""
    before: list[tree.Stmt] = []
    result: tree.Stmt = tree.Loop([], operators.lvalue(0), None, body, test_first=False)
    for variable, value in variables.items():
        copy = temporary(before, variable.name, value, variable.type)
        result = tree.Bind(variable, operators.address_of(copy), result)
    return tree.Block([*before, result])
