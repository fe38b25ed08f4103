"""Takes tile programs through the passes, to kernels that one launch chooses among."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from omp2ptx.families import EVERY_FAMILY, Family
from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import binary
from omp2ptx.frontend.traversal import free_variables, walk
from omp2ptx.offload import captures
from omp2ptx.offload.context import bound, with_context
from omp2ptx.offload.model import Launch, Region, Routine, Shape, Variant
from omp2ptx.tile import barriers, edges, listing, lowering, staging, targets, verifier
from omp2ptx.tile.ir import Program, Recipe
from omp2ptx.tile.nest import Array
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
    code = subject.code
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
    kernels = _Kernels(subject, whole, Fact.DISJOINT in facts, families)

    makers = [kernels.of_recipe(recipe, body) for recipe, body in recipes.items()]
    launch = Launch(trips=_trips(programs[0]))
    for program, body in zip(programs, bodies, strict=True):
        launch.variants.append(kernels.of_program(name.split()[0], program, body))
    region = Region(kernels.mappings, [*kernels.parameters], launch, [])
    needs = (test for each in programs for test in (*_grid_fits(subject, each), *each.conditions))
    text = "\n".join(map(listing.text_of, programs))
    result = Schedule(name, region, facts, [*worthwhile, *needs], text=text, families=families)
    result.product = launching.describe(code, region, products, makers) if products else None
    return result


class _Kernels:
    """Adds the kernels of one schedule to the unit. All take the variables that `whole` uses."""

    def __init__(self, subject: Subject, whole: tree.Stmt, apart: bool, families: Family) -> None:
        self.subject, self.apart, self.families = subject, apart, families
        data = captures.DataPlan(subject.code, targets.target_for(subject, whole))
        data.keep_only(set(free_variables(whole)))
        passed = list(data.captures.values())
        targets.finish_captures(subject, passed)
        self.mappings = data.mappings
        self.parameters = {capture: captures.parameter_for(capture) for capture in passed}

    def of_recipe(self, recipe: Recipe, body: tree.Stmt) -> Variant:
        symbol, kernel = self._add("factor", body, [*recipe.parameters], packing.THREADS)
        return Variant(symbol, kernel, Shape.TILES, packing.THREADS)

    def of_program(self, kind: str, program: Program, body: tree.Stmt) -> Variant:
        nest = self.subject.nest
        symbol, kernel = self._add(kind, body, _added_parameters(program), program.threads)
        kernel.resident_blocks, kernel.tensor_maps = program.resident_blocks, _tensor_maps(program)
        if program.orders_memory:
            kernel.exchanged = frozenset(self._parameters_of(filter(nest.is_written, nest.arrays)))
        kernel.cluster = program.machinery.shape.cluster if program.machinery else 1
        sizes = (*(axis.size for axis in reversed(program.grid[-2:])), 1, 1, 1)[:3]
        return Variant(
            symbol,
            kernel,
            Shape.TILES,
            program.threads,
            (),
            sizes,
            block_cost=program.block_cost,
            shared_bytes=program.shared_bytes * program.is_dynamic,
        )

    def _parameters_of(self, arrays: Iterable[Array]) -> list[tree.Variable]:
        variables = {array.variable for array in arrays}
        return [own for capture, own in self.parameters.items() if capture.variable in variables]

    def _add(
        self, kind: str, body: tree.Stmt, added: list[tree.Variable], threads: int
    ) -> tuple[str, Routine]:
        subject, at = self.subject, self.subject.construct.at
        symbol = subject.code.symbols.fresh(
            f"{subject.function}_l{at.line if at else 0}_{kind}", "_"
        )
        arrays = self._parameters_of(subject.nest.arrays if self.apart else ())
        subject.code.kernels[symbol] = kernel = Routine(
            subject.function,
            f"the tile nest in '{subject.function}'",
            at,
            [*self.parameters.values(), *added],
            captures.bind_parameters(self.parameters, body),
            is_kernel=True,
            unaliased=frozenset(each for each in arrays if each.type == types.VOID_POINTER),
            max_threads=threads,
            families=self.families,
        )
        return symbol, kernel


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
