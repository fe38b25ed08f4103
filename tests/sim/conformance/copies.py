"""Cases of cp.async, bulk copies and the shared memory of a cluster."""

import numpy as np

from tests.sim.conformance.cases import MEET_CLUSTER, Case, State, wait
from tests.sim.conformance.matrices import swizzle

SHARED_BYTES = 4096
LOAD = "shared::cluster.global.mbarrier::complete_tx::bytes"


def _state(shape, size=4, teams=1, threads=32):
    random = np.random.default_rng(shape)
    data = random.integers(256, size=(*shape, size), dtype="u1").view(f"u{size}")[..., 0]
    shared = random.integers(256, size=(teams, SHARED_BYTES), dtype="u1")
    return State(np.zeros((teams, threads, 4), "u4"), shared, data)


def _leaves(shared, data):
    return lambda end: np.array_equal(end.shared, shared) and np.array_equal(end.data, data)


def small_copy(size, taken=None):
    """Each thread copies `taken` bytes from its neighbour's place, and fills the rest with 0."""
    state, cache = _state((64, size), 1, threads=64), "cg" if size == 16 else "ca"
    expected = state.shared.copy()
    copied = state.data[np.arange(64) ^ 33] * (np.arange(size) < (size if taken is None else taken))
    expected[0, : copied.size] = copied.ravel()
    body = f"""
        mad.lo.u32 at, tid, {size}, start; xor.b32 w0, tid, 33; mad.wide.u32 a, w0, {size}, data;
        cp.async.{cache}.shared.global [at], [a], {size}{f", {taken}" * (taken is not None)};
        cp.async.commit_group;
        cp.async.wait_group 0;
    """
    return Case(f"cp.async {size} {taken}", body, state, _leaves(expected, state.data))


def _box(data, box, corner, width, shape, offset):
    """For each element of a box: its place in shared memory, its index, and if it is inside."""
    index = np.indices(box).reshape(len(box), -1) + np.array(corner)[:, None]
    inside = ((index >= 0) & (index < np.array(shape or data.shape)[:, None])).all(axis=0)
    places = swizzle(offset + data.itemsize * np.arange(inside.size), width) // data.itemsize
    return places, tuple(index[:, inside]), inside


def _coordinates(corner):
    return "[tensor, {" + ", ".join(map(str, corner[::-1])) + "}]"


def _awaited(copy, size, teams=1):
    return f"""
        @leads mbarrier.init.shared.b64 [full], 1;
        fence.mbarrier_init.release.cluster;
        {MEET_CLUSTER if teams > 1 else "bar.sync 0;"}
        @leads mbarrier.arrive.expect_tx.shared.b64 _, [full], {size};
        setp.eq.and.u32 q, team, {teams - 1}, leads;
        @q cp.async.bulk.{copy};
        {wait("full")}
    """


def load(extents, size, box, corner, width=0, shape=None, offset=0, teams=1, tf32=False):
    """With several teams, the last sends the box to all."""
    state = _state(extents, size, teams)
    values = state.data
    if tf32:  # with no ties
        state.data = np.random.default_rng(0).standard_normal(extents, "f4").view("u4") | 1
        values = state.data + 0x1000 >> 13 << 13
    places, index, inside = _box(values, box, corner, width, shape, offset)
    expected = state.shared.copy()
    expected.view(values.dtype)[:, places] = 0
    expected.view(values.dtype)[:, places[inside]] = values[index]
    copy = f"tensor.{len(box)}d.{LOAD}{'.multicast::cluster' * (teams > 1)} [start+{offset}]"
    copy += f", {_coordinates(corner)}, [full]" + f", {2**teams - 1}" * (teams > 1)
    return Case(
        f"load {extents} {size} {box} {corner} {width} {teams}",
        _awaited(copy, inside.size * size, teams),
        state,
        _leaves(expected, state.data),
        {"box": box, "swizzle": width, "shape": shape, "tf32": tf32},
    )


def store(extents, size, box, corner, width=0, shape=None):
    """A row is cut off only at a multiple of 16 bytes."""
    state, (*others, length) = _state(extents, size), shape or extents
    written = (*others, length + -length % (16 // size))
    places, index, inside = _box(state.data, box, corner, width, written, 0)
    expected = state.data.copy()
    expected[index] = state.shared[0].view(expected.dtype)[places[inside]]
    copy = f"tensor.{len(box)}d.global.shared::cta.bulk_group {_coordinates(corner)}, [start]"
    body = f"""
        @leads cp.async.bulk.{copy};
        cp.async.bulk.commit_group;
        cp.async.bulk.wait_group.read 0;
    """
    name = f"store {extents} {size} {box} {corner} {width}"
    tensor = {"box": box, "swizzle": width, "shape": shape}
    return Case(name, body, state, _leaves(state.shared, expected), tensor)


def _runs():
    """Bytes 16 to 63 come in, and go out again at 128."""
    state = _state((256,), 1)
    shared, data = state.shared.copy(), state.data.copy()
    shared[0, 32:80] = data[128:176] = data[16:64]
    body = f"""
        {_awaited(f"{LOAD} [start+32], [data+16], 48, [full]", 48)}
        @leads cp.async.bulk.global.shared::cta.bulk_group [data+128], [start+32], 48;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
    """
    return Case("runs", body, state, _leaves(shared, data))


def visit():
    """Each team of four reads the next one's shared memory, and elects a lane."""
    state = _state((4,), teams=4)
    expected = np.roll(state.shared.view("u4")[:, :32], -1, axis=0)
    body = """
        mov.u32 w0, %cluster_ctarank; add.u32 w0, w0, 1; mov.u32 w1, %cluster_nctarank;
        rem.u32 w0, w0, w1; mad.lo.u32 at, tid, 4, start; mapa.shared::cluster.u32 at, at, w0;
        ld.shared::cluster.u32 r0, [at]; elect.sync r1|p, -1; selp.u32 r2, 1, 0, p;
    """

    def holds(end):
        read, leaders, chosen, _ = end.registers.transpose(2, 0, 1)
        return (read == expected).all() and (chosen == (leaders == np.arange(32))).all()

    return Case("visit", body, state, holds)


def copies():
    both = [
        *(((40, 256), 2, (16, max(width, 32) // 2), (3, 8), width) for width in (0, 32, 64, 128)),
        *(((9, 512 // size), size, (8, 128 // size), (1, 16), 128) for size in (1, 4, 8)),
        ((100,), 4, (64,), (48,)),
        ((10, 72), 2, (16, 64), (0, 16), 128),
        ((10, 72), 2, (8, 32), (4, 48), 64, (9, 67)),
        ((3, 5, 32), 4, (2, 4, 16), (2, 2, 4), 64),
        ((2, 3, 4, 16), 2, (2, 2, 2, 16), (0, 2, 1, 0), 32),
        ((2, 3, 2, 3, 8), 4, (2, 1, 2, 2, 4), (1, 2, 0, 1, 4)),
    ]
    return [
        *(small_copy(size) for size in (4, 8, 16)),
        *(small_copy(16, taken) for taken in (0, 6)),
        *(move(*form) for move in (load, store) for form in both),
        load((10, 72), 2, (16, 64), (-3, -8), 128),
        load((10, 72), 2, (8, 64), (64, 128), 128),
        load((10, 72), 2, (8, 64), (0, 0), 128, offset=384),
        load((16, 32), 4, (8, 32), (4, 0), 128, tf32=True),
        *(load((20, 64), 2, (16, 64), (8, 0), 128, teams=teams) for teams in (2, 4)),
        _runs(),
        visit(),
    ]
