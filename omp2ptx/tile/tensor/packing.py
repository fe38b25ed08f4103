"""The kernels that lay out a factor as tensor cores need it. A block makes one square."""

from __future__ import annotations

from dataclasses import replace

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, binary, conditional, convert, temporary
from omp2ptx.offload.context import store
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.loops import counted
from omp2ptx.offload.model import Routine, Shape, Variant
from omp2ptx.tile.ir import View
from omp2ptx.tile.statements import every

THREADS, _SIDE = 256, 64  # as device/tiles.c has them


def copier(code: DeviceCode, size: int) -> Variant:
    """For any view of elements of that size. A unit has one of each."""
    function = code.library_function(f"__omp2ptx_pack{size}")
    symbol = next((s for s, kernel in code.kernels.items() if kernel.name == function.name), None)
    if symbol is None:
        symbol = code.symbols.fresh(f"pack{8 * size}", "_")
        parameters = [tree.Variable("argument", type_) for type_ in function.type.parameters]
        code.kernels[symbol] = Routine(
            function.name,
            "the packing of an operand",
            None,
            parameters,
            tree.Evaluate(operators.call(function, [*parameters])),
            is_kernel=True,
            max_threads=THREADS,
        )
    return Variant(symbol, code.kernels[symbol], Shape.TILES, THREADS)


def computing(code: DeviceCode, view: View) -> tree.Stmt:
    """The body of the kernel for a view that has a recipe."""
    call, recipe, (columns, rows, *others) = code.call, view.recipe, view.counts
    assert recipe
    statements: list[tree.Stmt] = []
    left, top, plane = (
        temporary(statements, name, call(f"square_{name}", columns, rows))
        for name in ("left", "top", "plane")
    )
    turn, thread = tree.Variable("turn", types.UNSIGNED), call("thread_x")
    far = binary("+", binary("/", thread, _SIDE), binary("*", turn, THREADS // _SIDE))
    column, row = (binary("%", thread, _SIDE), far)[:: -1 if recipe.turned else 1]
    place: list[Operand] = [binary("+", left, column), binary("+", top, row)]
    exists = every(binary("<", *pair) for pair in zip(place, view.counts, strict=False))
    # Beyond the view it computes the edge, since a branch would keep loads from overlapping.
    ends = (binary("-", count, 1) for count in view.counts)
    place = [conditional(binary("<", *pair), *pair) for pair in zip(place, ends, strict=False)]
    rest: Operand = plane
    for count in (convert(each, types.UNSIGNED) for each in others):
        place, rest = [*place, binary("%", rest, count)], binary("/", rest, count)
    indices = [
        operators.declare(index, binary("+", first, own))
        for index, first, own in zip(recipe.indices, recipe.firsts, place, strict=True)
    ]
    element = convert(call(f"square_place{view.type.size}", row, column), types.Pointer(view.type))
    value = tree.Variable("value", view.type)
    fill = [
        operators.declare(value, recipe.value),
        tree.If(operators.unary("!", exists), store(value, 0)),
        store(operators.deref(element), value),
    ]
    each = counted(turn, 0, _SIDE * _SIDE // THREADS, [*indices, *fill])
    write = call(f"write_square{view.type.size}", *recipe.parameters, columns, rows)
    return tree.Block([*statements, replace(each, unroll=8), tree.Evaluate(write)])
