"""Rewrites subscripts so that LLVM sees what the iterations of a thread's batch have in common."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import partial, reduce
from itertools import product

from omp2ptx.frontend import constants, operators, tree, types
from omp2ptx.frontend.operators import binary, convert
from omp2ptx.frontend.traversal import changed_variables, map_children
from omp2ptx.offload import loops
from omp2ptx.offload.context import substituted
from omp2ptx.offload.footprints import Footprints
from omp2ptx.offload.strides import Strides

_Product = tuple[tree.Variable, ...]
_Sum = dict[_Product, int]  # each product's factor, which is not zero
_MOST_TERMS = 16


def with_wide_counter(nest: loops.Nest) -> loops.Nest:
    """For one loop from zero by one. `a[i]` and `a[i + 1]` are then plainly neighbours."""
    loop = nest.loops[0]
    wide = tree.Variable(loop.variable.name, types.LONG)
    body = substituted(nest.body, convert(loop.variable, types.LONG), operators.lvalue(wide))
    body = loops.iteration({loop.variable: operators.lvalue(wide)}, body)
    return loops.Nest([replace(loop, variable=wide)], body, [wide])


def factored(nest: loops.Nest, counter: tree.Variable, footprints: Footprints) -> loops.Nest:
    """Each subscript that it can, as a multiple of the counter's stride plus the rest:

        a[((k - 1) * n + j) * n + i + 1]    becomes    (a + (j * n + i) + (k - 1) * (n * n))[1]

    in 64 bits, which gives the same address as long as signed arithmetic does not overflow.
    """
    reader = _Reader(counter, nest.body, footprints)

    def visit(node: tree.Node) -> tree.Node:
        node = map_children(node, visit)
        terms = reader.read(node.index) if isinstance(node, tree.Offset) else None
        if not (isinstance(node, tree.Offset) and terms):
            return node
        stride = {_less(each, counter): n for each, n in terms.items() if counter in each}
        if not stride or () in stride or any(counter in each for each in stride):
            return node
        rest = {each: n for each, n in terms.items() if counter not in each}
        leading = max(stride, key=len)
        steps = round(rest.get(leading, 0) / stride[leading])
        rest = _added(rest, stride, -steps)
        constant = rest.pop((), 0)
        moved = binary("*", reader.write({(counter,): 1, (): steps}), reader.write(stride))
        offsets = [reader.write(rest), moved, reader.write({(): constant})]
        return reduce(partial(_offset, node), offsets, node.pointer)

    return replace(nest, body=map_children(tree.Block([nest.body]), visit))


def _offset(model: tree.Offset, pointer: tree.Expr, index: tree.Expr) -> tree.Expr:
    return replace(model, pointer=pointer, index=convert(index, types.LONG))


def _less(variables: _Product, one: tree.Variable) -> _Product:
    position = variables.index(one)
    return variables[:position] + variables[position + 1 :]


def _added(first: _Sum, second: _Sum, times: int) -> _Sum:
    total = Counter(first)
    total.update({each: times * factor for each, factor in second.items()})
    return {each: factor for each, factor in total.items() if factor}


class _Reader:
    """Multiplies integer expressions out, and writes the sums again in one order."""

    def __init__(self, counter: tree.Variable, body: tree.Stmt, footprints: Footprints) -> None:
        self._strides, self._changed = Strides(counter, body, footprints), changed_variables(body)
        self._order: dict[tree.Variable, int] = {counter: 0}

    def read(self, node: tree.Expr) -> _Sum | None:
        if not isinstance(node.type, types.Integer) or node.type.width > 8:
            return None
        if isinstance(number := constants.evaluate(node), int):
            return _added({}, {(): number}, 1)
        is_exact = node.type == types.INT or node.type.width == 8
        match node:
            case tree.Name(variable=variable) if variable not in self._changed:
                return self._variable(variable)
            case tree.Convert() if node.type.width == 8 or node.type == node.operand.type:
                return self.read(node.operand)
            case tree.Binary(op="+" | "-" | "*") if is_exact:
                left, right = self.read(node.left), self.read(node.right)
                return None if left is None or right is None else self._apply(node.op, left, right)
        return None

    def _variable(self, variable: tree.Variable) -> _Sum | None:
        if variable.type.qualifiers & {"volatile", "_Atomic"}:
            return None
        if value := self._strides.definitions.pop(variable, None):  # it may mention itself
            terms, self._strides.definitions[variable] = self.read(value), value
            if terms is not None:
                return terms
        self._order.setdefault(variable, len(self._order))
        return {(variable,): 1}

    def _apply(self, op: str, left: _Sum, right: _Sum) -> _Sum | None:
        if op != "*":
            return _added(left, right, 1 if op == "+" else -1)
        total: _Sum = {}
        for (a, m), (b, n) in product(left.items(), right.items()):
            total = _added(total, {tuple(sorted(a + b, key=self._order.__getitem__)): m}, n)
        return total if len(total) <= _MOST_TERMS else None

    def write(self, terms: _Sum) -> tree.Expr:
        total = convert(0, types.SIZE)
        for each in sorted(terms, key=lambda each: [self._order[variable] for variable in each]):
            factor: tree.Expr = tree.Constant(types.SIZE, terms[each] % (1 << 64))
            values = (convert(variable, types.SIZE) for variable in each)
            total = binary("+", total, reduce(partial(binary, "*"), values, factor))
        return total
