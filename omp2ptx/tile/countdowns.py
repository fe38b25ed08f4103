"""Gives the canonical form to a loop that counts down in its test.

for (size_t i = n; i-- > 0;)     becomes     for (size_t i = n - 1; i != (size_t)-1; i--)
for (int i = n; i-- > low;)                  for (int i = n - 1; i >= low; i--)
"""

from __future__ import annotations

from dataclasses import replace

from omp2ptx.frontend import constants, operators, tree, types
from omp2ptx.frontend.operators import binary, convert
from omp2ptx.frontend.traversal import free_variables, map_children, without_conversions
from omp2ptx.offload.context import store
from omp2ptx.tile.rewriting import copied


def normalize(nest: tree.Loop, wraps_signed: bool) -> tree.Loop:
    def visit(node: tree.Node) -> tree.Node:
        inner = map_children(node, visit)
        return _canonical(inner, wraps_signed) if isinstance(inner, tree.Loop) else inner

    return _canonical(map_children(nest, visit), wraps_signed)


def _canonical(loop: tree.Loop, wraps_signed: bool) -> tree.Loop:
    test = loop.condition
    if loop.step or not test or len(loop.init) != 1:
        return loop
    test = test if isinstance(test, tree.Compare) else binary("!=", test, 0)
    assert isinstance(test, tree.Compare)
    step = without_conversions(test.left)
    if not (
        isinstance(step, tree.Update)
        and (step.op, step.postfix) == ("-", True)
        and isinstance(step.target, tree.Name)
        and isinstance(type_ := types.unqualified(step.type), types.Integer)
        and type_ != types.BOOL
    ):
        return loop
    counter, is_to_zero = step.target.variable, constants.evaluate(test.right) == 0
    is_exact = type_.signed and type_.width >= 4 and not wraps_signed and test.left is step
    if is_to_zero and (test.op == "!=" or (test.op == ">" and not type_.signed)):
        condition = binary("!=", step.target, convert(-1, type_), test.at)
    elif test.op == ">" and is_exact and counter not in free_variables(test.right):
        condition = binary(">=", step.target, test.right, test.at)
    else:
        return loop
    start: tree.Stmt
    match loop.init[0]:
        case tree.Declare(initializer=tree.Initializer(entries=[entry])) as declared if (
            declared.variable is counter
        ):
            start = operators.declare(counter, binary("-", entry.value, 1))
        case tree.Evaluate(expression=tree.Assign(target=tree.Name() as name, value=value)) if (
            name.variable is counter
        ):
            start = store(name, binary("-", value, 1))
        case _:
            return loop
    init = [replace(start, at=loop.init[0].at)]
    return replace(loop, init=init, condition=copied(condition), step=step)
