"""Places a barrier before each operation that may meet what another thread has yet to finish."""

from __future__ import annotations

from dataclasses import dataclass, replace

from omp2ptx.frontend import tree
from omp2ptx.frontend.traversal import walk
from omp2ptx.tile import ir
from omp2ptx.tile.ir import Buffer, Element, Operation, Operations, Program

# A stage of a buffer in shared memory, counted from the present step's; or None for global memory.
_Resource = tuple[Buffer, int] | None


@dataclass(frozen=True)
class _Uses:
    reads: frozenset[_Resource] = frozenset()
    writes: frozenset[_Resource] = frozenset()

    def __or__(self, other: _Uses) -> _Uses:
        return _Uses(self.reads | other.reads, self.writes | other.writes)

    def meets(self, other: _Uses) -> bool:
        return bool(self.writes & (other.reads | other.writes) or self.reads & other.writes)

    def a_step_later(self) -> _Uses:
        def turned(used: frozenset[_Resource]) -> frozenset[_Resource]:
            return frozenset(each and (each[0], (each[1] - 1) % each[0].stages) for each in used)

        return _Uses(turned(self.reads), turned(self.writes))

    def in_any_stage(self) -> _Uses:
        return self | self.a_step_later()


def place_barriers(program: Program) -> Program:
    return replace(program, body=_Placer(program).sequence(program.body, _Uses())[0])


class _Placer:
    def __init__(self, program: Program) -> None:
        self.orders_memory = program.orders_memory

    def sequence(self, body: Operations, pending: _Uses) -> tuple[Operations, _Uses]:
        """`pending` is what has happened since the last barrier."""
        result: list[Operation] = []
        for op in body:
            uses = self._uses(op)
            if pending.meets(uses):
                result.append(ir.Barrier())
                pending = _Uses()
            op, pending = self._inside(op, pending | uses)
            result.append(op)
        return tuple(result), pending

    def _inside(self, op: Operation, pending: _Uses) -> tuple[Operation, _Uses]:
        match op:
            case ir.Reduce():  # it has a barrier of its own, between writing and reading
                return op, _Uses(reads=frozenset({(op.partials, 0)}))
            case ir.When():
                body, after = self.sequence(op.body, pending)
                otherwise, after_otherwise = self.sequence(op.otherwise, pending)
                return ir.When(op.condition, body, otherwise), after | after_otherwise
            case ir.Repeat():
                return self._repeat(op, pending)
            case ir.While():  # a jump may reach its test or its end from anywhere in it
                for inner in ir.operations(op.body):
                    pending |= self._uses(inner).in_any_stage()
                return replace(op, body=self.sequence(op.body, pending)[0]), pending
        return op, pending

    def _repeat(self, op: ir.Repeat, pending: _Uses) -> tuple[Operation, _Uses]:
        restarts = any(isinstance(inner, ir.Repeat) for inner in ir.operations(op.body))
        body, after = self.sequence(op.body, pending)
        while True:
            if not any(isinstance(inner, ir.Map) and inner.stage for inner in ir.operations(body)):
                return replace(op, body=body), pending | after  # its steps are independent
            grown = pending | (after.in_any_stage() if restarts else after.a_step_later())
            if grown == pending:
                return replace(op, body=body), pending
            pending = grown
            body, after = self.sequence(op.body, pending)

    def _uses(self, op: Operation) -> _Uses:
        if isinstance(op, ir.Reduce):
            return _Uses(writes=frozenset({(op.partials, 0)}))
        reads: set[_Resource] = set()
        writes: set[_Resource] = set()
        if isinstance(op, ir.Map):
            nodes = list(walk(op.body))
            targets = {node.target for node in nodes if isinstance(node, tree.Assign)}
            for node in nodes:
                if isinstance(node, Element) and not node.buffer.layout:
                    stage = op.stage.ahead % node.buffer.stages if op.stage else 0
                    (writes if node in targets else reads).add((node.buffer, stage))
        if self.orders_memory:
            is_reading = isinstance(op, ir.Load | ir.When | ir.While) or getattr(
                op, "reads_memory", False
            )
            is_writing = isinstance(op, ir.Store) or getattr(op, "writes_memory", False)
            reads |= {None} if is_reading else set()
            writes |= {None} if is_writing or (isinstance(op, ir.Scalar) and op.alone) else set()
        return _Uses(frozenset(reads), frozenset(writes))
