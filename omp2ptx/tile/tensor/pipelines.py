"""Expands a product into a pipeline, in which the copies for later steps are in flight while one
step is multiplied. With the copy engine, warps take roles, and signals hand stages between them:

    tiles                      one thread:  tiles: repeat: wait for empty; fetch, telling full
      product           ->     the others:  tiles: repeat: wait for full; multiply; notify empty
      pieces ...                                   pieces ...
"""

from __future__ import annotations

from dataclasses import replace

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, binary
from omp2ptx.offload.context import store
from omp2ptx.tile import ir
from omp2ptx.tile.ir import Notify, Operation, Operations, Program, Reach, Signal, Stage, Wait
from omp2ptx.tile.tensor.cores import Copier, Issuer
from omp2ptx.tile.tensor.shapes import GROUP_WARPS

_COPYING_REGISTERS, _SUMMING_REGISTERS = 40, 232  # where one warpgroup lends to two


def pipeline(program: Program) -> Program:
    machinery, (tiles,) = program.machinery, program.body
    assert machinery
    assert isinstance(tiles, ir.Tiles)
    at = tiles.body.index(ir.Product())
    expansion = _Expansion(machinery, tiles.body[:at], tiles.body[at + 1 :])
    cores = machinery.shape.cores
    if cores.issuer is Issuer.THREAD:
        return replace(program, body=expansion.through_tensor_memory())
    expand = {
        Copier.REGISTERS: expansion.through_registers,
        Copier.THREADS: expansion.by_threads,
        Copier.ENGINE: expansion.by_engine,
    }
    return replace(program, body=expand[cores.copier]())


def _start(counter: tree.Variable, value: Operand = 0) -> Operation:
    return ir.Scalar(operators.declare(counter, value))


def _advance(counter: tree.Variable, by: Operand = 1) -> Operation:
    return ir.Scalar(store(counter, binary("+", counter, by)))


class _Expansion:
    def __init__(self, machinery: ir.Machinery, before: Operations, after: Operations) -> None:
        self.machinery, self.shape, self.before, self.after = (
            machinery,
            machinery.shape,
            before,
            after,
        )
        self.counter = tree.Variable("count", types.UNSIGNED)  # of a tile's steps
        self.position = tree.Variable("position", types.UNSIGNED)  # of all the block's steps
        self.done = tree.Variable("done", types.UNSIGNED)  # of the block's tiles
        self.now = Stage(self.position)
        self.full = Signal("full", self.shape.stages, 1)

    def _steps(self, *body: Operation, first: int = 0, count: Operand | None = None) -> Operations:
        end = operators.lvalue(self.machinery.step_count if count is None else count)
        return _start(self.counter, first), ir.Repeat(self.counter, end, body)

    def _if_there(self, ahead: int, op: Operation) -> Operation:
        exists = binary("<", binary("+", self.counter, ahead), self.machinery.step_count)
        return ir.When(exists, (op,))

    def _fetch(self, ahead: int = 0) -> ir.Fetch:
        step = binary("+", binary("+", self.machinery.first_step, self.counter), ahead)
        return ir.Fetch(step, Stage(self.counter, ahead))

    def _all_together(self, first: Operations, *step: Operation) -> Operations:
        """The last barrier frees the operands' room for the pieces."""
        product = (ir.Clear(), *first, *self._steps(*step), ir.Barrier())
        return (ir.Tiles((*self.before, *product, *self.after)),)

    def through_registers(self) -> Operations:
        now, following = Stage(self.counter), Stage(self.counter, 1)
        return self._all_together(
            (_start(self.counter), self._fetch(), ir.Land(now)),
            ir.Barrier(),
            self._if_there(1, self._fetch(1)),
            ir.Multiply(now),
            self._if_there(1, ir.Land(following)),
        )

    def by_threads(self) -> Operations:
        ahead = self.shape.stages - 1
        return self._all_together(
            self._steps(self._if_there(0, self._fetch()), ir.Commit(), count=ahead),
            ir.AwaitCopies(ahead - 1),
            ir.Barrier(),
            self._if_there(ahead, self._fetch(ahead)),
            ir.Commit(),
            ir.Multiply(Stage(self.counter)),
        )

    def _producer(self, empty: Signal) -> ir.Role:
        """Where other blocks or the cores notify `empty`, it stays until they all have."""
        shape, wait, advance = self.shape, Wait(empty, self.now), _advance(self.position)
        fetch = replace(self._fetch(), stage=self.now, signal=self.full)
        body = (_start(self.position), ir.Tiles((ir.Locate(), *self._steps(wait, fetch, advance))))
        stays = shape.cluster > 1 or shape.cores.issuer is Issuer.THREAD
        ending = self._steps(wait, advance, count=shape.stages) if stays else ()
        warps = range(shape.warps, shape.warps + (GROUP_WARPS if shape.lends_registers else 1))
        registers = _COPYING_REGISTERS * shape.lends_registers
        return ir.Role(warps, (*body, *ending), alone=True, registers=registers)

    def by_engine(self) -> Operations:
        shape, advance = self.shape, _advance(self.position)
        notices = shape.tile_warps * shape.cluster
        reach = Reach.CLUSTER if shape.cluster > 1 else Reach.OWN
        empty = Signal("empty", shape.stages, notices, reach, starts_open=True)
        arrived = Wait(self.full, self.now)
        if shape.cores.issuer is Issuer.WARP:
            steps = self._steps(arrived, ir.Multiply(self.now), Notify(empty, self.now), advance)
            steps, settle = (*self.before, ir.Clear(), *steps), tuple[Operation, ...]()
        else:
            # A stage is free when the next one's multiplication has been started. What comes
            # before the product waits until the cores have something to do.
            release = Notify(empty, Stage(self.position, -1))
            first = (arrived, ir.Multiply(self.now, adds=operators.lvalue(0)), advance)
            step = (arrived, ir.Multiply(self.now), ir.Settle(1), release, advance)
            steps = (*first, *self.before, *self._steps(*step, first=1))
            settle = (ir.Settle(0), release)
        if shape.alternate:
            body = self._in_turns(steps, settle)
        else:
            body = (_start(self.position), ir.Tiles((*steps, *settle, *self.after)))
        registers = _SUMMING_REGISTERS * shape.lends_registers
        return self._producer(empty), ir.Role(range(shape.warps), body, registers=registers)

    def _in_turns(self, steps: Operations, settle: Operations) -> Operations:
        """Each warpgroup takes every second tile, and finishes it while the other multiplies."""
        own, turn = binary("/", self.machinery.warp, GROUP_WARPS), Signal("turn", 2, GROUP_WARPS)
        tile = (
            _start(self.position, binary("*", self.done, self.machinery.step_count)),
            ir.When(binary(">", self.done, 0), (Wait(turn, Stage(self.done, -1)),)),
            *steps,
            Notify(turn, Stage(self.done)),
            *settle,
            *self.after,
            _advance(self.done, 2),
        )
        return _start(self.done, own), ir.Tiles(tile, own)

    def through_tensor_memory(self) -> Operations:
        """One thread multiplies into one copy of the sums while a warpgroup finishes the other."""
        shape, sums = self.shape, Stage(self.done)
        everywhere, leader = (Reach.CLUSTER, Reach.LEADER) if shape.is_pair else (Reach.OWN,) * 2
        empty = Signal("empty", shape.stages, 1, everywhere, starts_open=True)
        summed = Signal("summed", 2, 1, everywhere)
        taken = Signal("taken", 2, shape.warps * shape.cluster, leader, starts_open=True)
        steps = self._steps(
            Wait(self.full, self.now),
            ir.Multiply(self.now, sums, operators.lvalue(self.counter)),
            Notify(empty, self.now, by_cores=True),
            _advance(self.position),
        )
        next_tile = _advance(self.done)
        tile = (Wait(taken, sums), *steps, Notify(summed, sums, by_cores=True), next_tile)
        multiplier = ir.Role(
            range(shape.warps + 1, shape.warps + 2),
            (_start(self.position), _start(self.done), ir.Tiles(tile)),
            alone=True,
            leads=True,
        )

        def from_stage(body: Operations) -> Operations:
            return tuple(replace(op, stage=sums) if isinstance(op, ir.Take) else op for op in body)

        pieces = ir.rewritten(self.after, from_stage)
        tile = (*self.before, Wait(summed, sums), *pieces, Notify(taken, sums), next_tile)
        finisher = ir.Role(range(shape.warps), (_start(self.done), ir.Tiles(tile)))
        return self._producer(empty), multiplier, finisher
