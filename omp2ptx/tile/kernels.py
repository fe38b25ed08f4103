"""Takes tile programs through the passes, to kernels that one launch chooses among."""

from __future__ import annotations

from functools import reduce

from omp2ptx.families import EVERY_FAMILY, Family
from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import binary
from omp2ptx.frontend.traversal import free_variables, walk
from omp2ptx.offload import captures
from omp2ptx.offload.context import bound, with_context
from omp2ptx.offload.model import Launch, Region, Routine, Shape, Variant
from omp2ptx.tile import barriers, edges, listing, lowering, staging, targets, verifier
from omp2ptx.tile.ir import Program
from omp2ptx.tile.parallelism import Fact
from omp2ptx.tile.subject import Schedule, Subject
from omp2ptx.tile.tensor import launching, packing, pipelines
from omp2ptx.tile.tensor import lowering as tensor_lowering

_PASSES = (staging.stage, edges.split_edges, barriers.place_barriers)
_PRODUCT_PASSES = (pipelines.pipeline,)
_MAX_BLOCKS = (1 << 31) - 1


def optimized(program: Program) -> Program:
    verifier.verify(program)
    for step in _PRODUCT_PASSES if program.machinery else _PASSES:
        program = step(program)
        verifier.verify(program)
    return program


def schedule(
    subject: Subject,
    name: str,
    programs: list[Program],
    facts: Fact,
    worthwhile: list[tree.Expr],
    families: Family = EVERY_FAMILY,
) -> Schedule:
    """The programs have been optimised, and their grids differ only in the sizes of tiles."""
    code, at = subject.code, subject.construct.at
    products = [program.machinery for program in programs if program.machinery]
    lower = tensor_lowering.lower if products else lowering.lower
    bodies = [_with_own_variables(subject, lower(code, program)) for program in programs]
    views = products[0].views if products else ()
    recipes = {
        v.recipe: _with_own_variables(subject, packing.computing(code, v))
        for v in views
        if v.recipe
    }
    viewed = [tree.Evaluate(operators.address_of(view.array)) for view in views if view.array]
    added = [each for program in programs for each in _added_parameters(program)]
    added += [each for recipe in recipes for each in recipe.parameters]
    whole = tree.Block([*map(tree.Declare, added), *viewed, *bodies, *recipes.values()])
    data = captures.DataPlan(code, targets.target_for(subject, whole))
    data.keep_only(set(free_variables(whole)))
    passed = list(data.captures.values())
    targets.finish_captures(subject, passed)
    parameters = {capture: captures.parameter_for(capture) for capture in passed}
    arrays = {array.variable for array in subject.nest.arrays}
    apart = Fact.DISJOINT in facts
    stored = {array.variable for array in subject.nest.arrays if subject.nest.is_written(array)}
    exchanged = frozenset(p for capture, p in parameters.items() if capture.variable in stored)

    def add_kernel(kind: str, body: tree.Stmt, added: list[tree.Variable], threads: int) -> str:
        symbol = code.symbols.fresh(f"{subject.function}_l{at.line if at else 0}_{kind}", "_")
        code.kernels[symbol] = Routine(
            subject.function,
            f"the tile nest in '{subject.function}'",
            at,
            [*parameters.values(), *added],
            captures.bind_parameters(parameters, body),
            is_kernel=True,
            unaliased=frozenset(
                parameter
                for capture, parameter in parameters.items()
                if apart and capture.variable in arrays and parameter.type == types.VOID_POINTER
            ),
            max_threads=threads,
            families=families,
        )
        return symbol

    makers = []
    for recipe, body in recipes.items():
        symbol = add_kernel("factor", body, [*recipe.parameters], packing.THREADS)
        makers.append(Variant(symbol, code.kernels[symbol], Shape.TILES, packing.THREADS))
    launch = Launch(trips=_trips(programs[0]))
    for program, body in zip(programs, bodies, strict=True):
        symbol = add_kernel(name.split()[0], body, _added_parameters(program), program.threads)
        kernel = code.kernels[symbol]
        kernel.resident_blocks, kernel.tensor_maps = program.resident_blocks, _tensor_maps(program)
        kernel.exchanged = exchanged if program.orders_memory else frozenset()
        kernel.cluster = program.machinery.shape.cluster if program.machinery else 1
        sizes = (*(axis.size for axis in reversed(program.grid[-2:])), 1, 1, 1)[:3]
        launch.variants.append(
            Variant(
                symbol,
                kernel,
                Shape.TILES,
                program.threads,
                (),
                sizes,
                block_cost=program.block_cost,
                shared_bytes=program.shared_bytes * program.is_dynamic,
            )
        )
    region = Region(data.mappings, passed, launch, [])
    needs = (test for each in programs for test in (*_grid_fits(subject, each), *each.conditions))
    text = "\n".join(map(listing.text_of, programs))
    result = Schedule(name, region, facts, [*worthwhile, *needs], text=text, families=families)
    result.product = launching.describe(code, region, products, makers) if products else None
    return result


def _added_parameters(program: Program) -> list[tree.Variable]:
    """Those that the runtime gives a product's kernels after the arguments."""
    if not (machinery := program.machinery):
        return []
    return [*(each for view in machinery.views for each in view.parameters), *machinery.parameters]


def _tensor_maps(program: Program) -> frozenset[tree.Variable]:
    views = program.machinery.views if program.machinery else ()
    return frozenset(view.parameters[0] for view in views if len(view.parameters) == 1)


def _with_own_variables(subject: Subject, body: tree.Stmt) -> tree.Stmt:
    copies = {
        v: tree.Variable(v.name, types.unqualified(v.type), aligned=v.aligned)
        for v in subject.own_variables
    }
    addresses = {variable: operators.address_of(copy) for variable, copy in copies.items()}
    body = tree.Block([*map(tree.Declare, copies.values()), bound(addresses, body)])
    if not any(isinstance(node, tree.Call) for node in walk(subject.nest.body)):
        return body
    return with_context(
        operators.call(subject.code.library_function("__omp2ptx_block_context"), []), body
    )


def _trips(program: Program) -> list[tree.Expr | None]:
    counts = [axis.count for axis in reversed(program.grid)]
    while len(counts) > 3:
        counts[-2:] = [binary("*", counts[-2], counts[-1])]
    return [*counts]


def _grid_fits(subject: Subject, program: Program) -> list[tree.Expr]:
    tiles = [
        binary("+", binary("/", axis.count, axis.size), axis.size > 1) for axis in program.grid
    ]
    blocks = reduce(lambda a, b: binary("*", a, b), tiles, operators.convert(1, types.DOUBLE))
    has_work = [binary(">", subject.count_of(axis), 0) for axis in subject.parallelism.axes]
    return [*has_work, binary("<=", blocks, _MAX_BLOCKS)]
