"""Lowers signals to barriers in shared memory."""

from __future__ import annotations

from omp2ptx.frontend import tree
from omp2ptx.frontend.operators import binary
from omp2ptx.tile import ir
from omp2ptx.tile.ir import Reach
from omp2ptx.tile.statements import ptx
from omp2ptx.tile.tensor.block import Block, plus, slot_of
from omp2ptx.tile.tensor.cores import Issuer

_WAIT = (
    "{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [$0], $1; @!p bra again; }"
)
_COMMIT = "tcgen05.commit.cta_group::{}.mbarrier::arrive::one.shared::cluster{}.b64 [$0]{};"


def set_up(block: Block) -> tree.Stmt:
    """No thread may use them before `meet`."""
    starts = [
        ptx(
            f"mbarrier.init.shared::cta.b64 [$0], {signal.notices};",
            ("r", block.signal_address(signal, slot)),
        )
        for signal in block.signals
        for slot in range(signal.stages)
    ]
    fences = [ptx("fence.mbarrier_init.release.cluster;"), ptx("fence.proxy.async.shared::cta;")]
    return tree.If(binary("==", block.thread, 0), tree.Block([*starts, *fences]))


def meet(block: Block) -> tree.Stmt:
    """A barrier for all threads of the cluster. `set_up` has its own fence, which is quicker than
    that of a release; only tensor memory needs more."""
    barrier = [block.do("aligned_barrier", 0)]
    if block.shape.cluster > 1:
        order = "release" if block.cores.issuer is Issuer.THREAD else "relaxed"
        arrive = ptx(f"barrier.cluster.arrive.{order}.aligned;")
        barrier = [arrive, ptx("barrier.cluster.wait.aligned;")]
    before, after = (_order_tensor_memory(block, when) for when in ("before", "after"))
    return tree.Block([*before, block.do("warp_barrier", -1), *barrier, *after])


def wait(block: Block, op: ir.Wait) -> tree.Stmt:
    signal, stage = op.signal, op.stage
    lap = binary("/", plus(stage.counter, stage.ahead), signal.stages)
    parity = binary("%", plus(lap, signal.starts_open), 2)
    address = block.signal_address(signal, slot_of(stage, signal.stages))
    waiting = ptx(_WAIT, ("r", address), ("r", parity))
    return tree.Block([waiting, *_order_tensor_memory(block, "after")])


def notify(block: Block, op: ir.Notify) -> tree.Stmt:
    signal, cluster = op.signal, block.shape.cluster
    address = block.signal_address(signal, slot_of(op.stage, signal.stages))
    if op.by_cores:
        if signal.reach is Reach.OWN:
            return ptx(_COMMIT.format(cluster, "", ""), ("r", address))
        everyone = ("h", (1 << cluster) - 1)
        return ptx(_COMMIT.format(cluster, ".multicast::cluster", ", $1"), ("r", address), everyone)
    space = "cta" if signal.reach is Reach.OWN else "cluster"
    if signal.reach is not Reach.OWN:
        address = block.call("in_block", address, block.lane)
    arrive = ptx(f"mbarrier.arrive.shared::{space}.b64 _, [$0];", ("r", address))
    sends = binary("<", block.lane, cluster if signal.reach is Reach.CLUSTER else 1)
    before = _order_tensor_memory(block, "before")
    if block.cores.issuer is Issuer.WARP:  # or the next copy may overtake its loads of the stage
        before.append(ptx("fence.proxy.async.shared::cta;"))
    return tree.Block([*before, block.do("warp_barrier", -1), tree.If(sends, arrive)])


def _order_tensor_memory(block: Block, when: str) -> list[tree.Stmt]:
    """Tensor memory heeds threads' meetings only through these."""
    is_used = block.cores.issuer is Issuer.THREAD
    return [ptx(f"tcgen05.fence::{when}_thread_sync;")] if is_used else []
