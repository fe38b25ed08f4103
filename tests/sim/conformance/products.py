"""Cases of ldmatrix, stmatrix, mma.sync, wgmma and tcgen05.mma."""

from itertools import cycle, product

import numpy as np

from tests.sim.conformance.cases import MEET_CLUSTER, TILE_BYTES, Case, State, names, wait
from tests.sim.conformance.matrices import (
    SIZES,
    SUMS,
    Product,
    fragments_of_a,
    fragments_of_b,
    fragments_of_sums,
    lay_out,
)

SWIZZLES = (0, 32, 64, 128)
B_START = 16 << 10
NO_SHARED = np.zeros((1, 16), np.uint8)
INTEGERS = [("s8", "s8"), ("u8", "u8"), ("s8", "u8"), ("u8", "s8")]


def _matrix_move(opcode, count, transposed):
    """Lane 8i + j gives the address of row j of matrix i, and rows lie in no order."""
    random = np.random.default_rng(count)
    rows, places = random.integers(1 << 16, size=(64, 8), dtype="u2"), random.permutation(64)[:32]
    matrices = rows[places].reshape(4, 8, 8)[:count]
    held = (matrices.transpose(0, 2, 1) if transposed else matrices).copy().view("u4")
    registers = np.column_stack([16 * places, *held.reshape(count, 32)]).astype("u4")[None]
    name = f"{opcode}.sync.aligned.m8n8.x{count}{'.trans' * transposed}.shared.b16"
    state = State(registers.copy(), rows.view("u1").reshape(1, -1).copy())
    if opcode == "ldmatrix":
        operands, state.registers[..., 1:] = f"{names(1, count)}, [at]", 0
    else:
        operands = f"[at], {names(1, count)}"
        state.shared.reshape(64, 16)[places[: 8 * count]] = 0

    def holds(end):
        return (end.registers == registers).all() and end.shared.tobytes() == rows.tobytes()

    return Case(name, f"add.u32 at, start, r0; {name} {operands};", state, holds)


def matrix_moves():
    forms = product(("ldmatrix", "stmatrix"), (1, 2, 4), (False, True))
    return [_matrix_move(*form) for form in forms]


def _warp_product(types, m, k, saturates=False):
    task = Product(types, m, 8, k, saturates=saturates)
    word = "u8" if task.sums == "f64" else "u4"
    c, a, b = (
        part.view(word)
        for part in (fragments_of_sums(task.c), fragments_of_a(task.a), fragments_of_b(task.b))
    )
    sums, first_b = names(0, c.shape[1]), c.shape[1] + a.shape[1]
    name = f"mma.sync.aligned.m{m}n8k{k}.row.col{'.satfinite' * saturates}"
    name += f".{task.sums}.{types[0]}.{types[1]}.{task.sums}"
    body = f"{name} {sums}, {names(c.shape[1], a.shape[1])}, {names(first_b, b.shape[1])}, {sums};"
    state = State(np.hstack([c, a, b])[None], NO_SHARED)
    return Case(name, body, state, lambda end: task.is_held_by(end.registers[0, :, : c.shape[1]]))


def warp_products():
    depths = {"f16": (8, 16), "bf16": (8, 16), "tf32": (4, 8), "f64": (4, 8, 16)}
    integers = product(INTEGERS, [(8, 16), (16, 16), (16, 32)], (False, True))
    return [
        *(_warp_product((type, type), 16, k) for type in depths for k in depths[type]),
        _warp_product(("f64", "f64"), 8, 4),
        *(_warp_product(types, *shape, saturates) for types, shape, saturates in integers),
    ]


def _descriptor(register, bits):
    """A descriptor counts from the start of the block's own shared memory."""
    return f"bfe.u32 at, start, 4, 14; mad.wide.u32 {register}, at, 1, {bits:#x};"


def _operands(shared, a, b, majors, width):
    """Lays A and B out, and returns the code that puts their descriptors in `a` and `b`."""
    places = zip("ab", (0, B_START), (a, b.T), majors, strict=True)
    return " ".join(
        _descriptor(name, lay_out(shared, start, matrix, width, major == "k", skip))
        for name, start, matrix, major in places
        if major != "r"
        for skip in [max(width - 32, 0) * (major == "k")]
    )


def warpgroup_product(types, n, majors, width, signs=(1, 1), accumulates=True, saturates=False):
    """Each of `majors` is "k", "t" for transposed, or "r" for A in registers."""
    size = SIZES[types[0]]
    task = Product(types, 64, n, 32 // size, signs[0] * signs[1], accumulates, saturates)
    shared = np.zeros((1, B_START + n // 8 * 1024 + 2048), np.uint8)[:, :TILE_BYTES]
    constants = [int(accumulates), *signs * (size > 1)]
    constants += [int(major == "t") for major in majors if major != "r" and size == 2]
    rest = ", ".join([names(n // 2, 4) if majors[0] == "r" else "a", "b", *map(str, constants)])
    name = f"wgmma.mma_async.sync.aligned.m64n{n}k{32 // size}{'.satfinite' * saturates}"
    name += f".{task.sums}.{types[0]}.{types[1]}"
    body = f"""
        {_operands(shared[0], task.a, task.b, majors, width)}
        wgmma.fence.sync.aligned;
        {name} {names(0, n // 2)}, {rest};
        wgmma.commit_group.sync.aligned;
        wgmma.wait_group.sync.aligned 0;
    """
    parts = fragments_of_sums(task.c), fragments_of_a(task.a)
    return Case(
        f"{name} {majors} {width} {constants}",
        body,
        State(np.hstack([part.view("u4") for part in parts])[None], shared),
        lambda end: task.is_held_by(end.registers[0, :, : n // 2]),
    )


def warpgroup_products():
    halves = product(("kk", "kt", "tk", "tt", "rk", "rt"), SWIZZLES)
    others = list(product(("kk", "rk"), SWIZZLES))
    f16, bf16, tf32 = ((type, type) for type in ("f16", "bf16", "tf32"))
    return [
        *(
            warpgroup_product(types, max(width, 24) if majors[1] == "t" else 16, majors, width)
            for (majors, width), types in zip(halves, cycle([f16, bf16, bf16]))
        ),
        *(warpgroup_product(tf32, 16, *form) for form in others),
        *(warpgroup_product(types, 24, *form) for form, types in zip(others, cycle(INTEGERS))),
        warpgroup_product(f16, 256, "kt", 128),
        warpgroup_product(f16, 8, "kk", 128, signs=(-1, 1)),
        warpgroup_product(bf16, 8, "rt", 0, signs=(-1, -1)),
        warpgroup_product(tf32, 8, "kk", 64, signs=(1, -1), accumulates=False),
        warpgroup_product(INTEGERS[0], 48, "kk", 32, saturates=True),
    ]


def tensor_product(type, n, majors, width, teams=1):
    """C goes to tensor memory, a row to a lane, and D comes back. Each team has 128 rows."""
    task = Product((type, type), 128 * teams, n, 32 // SIZES[type])
    shared, share = np.zeros((teams, B_START + n // 8 * 1024 + 2048), np.uint8), n // teams
    for team in range(teams):
        a, b = task.a[128 * team :][:128], task.b[:, share * team :][:, :share]
        descriptors = _operands(shared[team], a, b, majors, width)
    kind, code = {"f16": ("f16", 0), "bf16": ("f16", 1), "tf32": ("tf32", 2), "s8": ("i8", 1)}[type]
    form = {"f32": 1, "s32": 2}[SUMS[type]] << 4 | code << 7 | code << 10
    form |= (majors[0] == "t") << 15 | (majors[1] == "t") << 16 | n >> 3 << 17 | 8 * teams << 24
    group, meet = f"cta_group::{teams}", MEET_CLUSTER if teams > 1 else "bar.sync 0;"
    meet = f"tcgen05.fence::before_thread_sync; {meet} tcgen05.fence::after_thread_sync;"
    commit = f"tcgen05.commit.{group}.mbarrier::arrive::one.shared::cluster"
    commit += ".multicast::cluster.b64 [full], both" if teams > 1 else ".b64 [full]"
    body = f"""
        .reg .b16 both; mov.b16 both, 3;
        {descriptors} or.b64 a, a, {1 << 46}; or.b64 b, b, {1 << 46}; setp.lt.u32 q, tid, 32;
        @q tcgen05.alloc.{group}.sync.aligned.shared::cta.b32 [slot], {max(n, 32)};
        @leads mbarrier.init.shared.b64 [full], 1;
        {meet}
        ld.shared.u32 w1, [slot]; and.b32 w2, tid, 96; mad.lo.u32 w2, w2, 65536, w1;
        tcgen05.st.sync.aligned.32x32b.x{n}.b32 [w2], {names(0, n)};
        tcgen05.wait::st.sync.aligned;
        {meet}
        setp.eq.and.u32 p, team, 0, leads;
        @p tcgen05.mma.{group}.kind::{kind} [w1], a, b, {form}, leads;
        @p {commit};
        {wait("full").replace(".shared", ".relaxed.cluster.shared")}
        tcgen05.fence::after_thread_sync;
        tcgen05.ld.sync.aligned.32x32b.x{n}.b32 {names(0, n)}, [w2];
        tcgen05.wait::ld.sync.aligned;
        {meet}
        @q tcgen05.dealloc.{group}.sync.aligned.b32 w1, {max(n, 32)};
    """
    return Case(
        f"tcgen05.mma {type} {majors} {width} {teams}",
        body,
        State(task.c.view("u4").reshape(teams, 128, n), shared),
        lambda end: task.is_held_by(end.registers.reshape(-1, n), np.asarray),
    )


def tensor_products():
    return [
        tensor_product("f16", 16, "kk", 128),
        tensor_product("bf16", 32, "tt", 32),
        tensor_product("f16", 16, "kt", 0),
        tensor_product("tf32", 16, "kk", 64),
        tensor_product("s8", 16, "kk", 0),
        tensor_product("f16", 64, "kt", 64, teams=2),
        tensor_product("tf32", 32, "kk", 128, teams=2),
    ]
