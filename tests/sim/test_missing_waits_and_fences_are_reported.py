"""Right programs get no report. Each with one wait or fence spoilt gets one, at the right place."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from omp2ptx.runtime import ptx
from tests.sim.conformance import copies, products
from tests.sim.conformance.cases import Case, State, assemble, failures, launch, module_text, wait

WORDS = np.arange(256, dtype="u4")
OWN = "mad.lo.u32 at, tid, 4, start; mad.wide.u32 a, tid, 4, data;"
OTHER = "xor.b32 w0, tid, 32; mad.lo.u32 w0, w0, 4, start;"
LOAD = f"cp.async.bulk.{copies.LOAD}"


def program(body, holds, teams=1, threads=64):
    state = State(np.zeros((teams, threads, 1), "u4"), np.zeros((teams, 512), "u1"), WORDS)
    return Case("", body, state, holds)


def gives(expected):
    return lambda end: np.array_equal(end.registers.ravel(), expected)


PROGRAMS = {
    "copy": program(
        f"""{OWN} {OTHER}
        cp.async.ca.shared.global [at], [a], 4; cp.async.commit_group;
        cp.async.ca.shared.global [at+256], [a+256], 4; cp.async.commit_group;
        cp.async.wait_group 1;
        bar.sync 1;
        ld.shared.u32 r0, [w0];
        cp.async.wait_all;""",
        gives(WORDS[:64] ^ 32),
    ),
    "copy to an mbarrier": program(
        f"""{OWN} {OTHER}
        @leads mbarrier.init.shared.b64 [full], 64;
        bar.sync 1;
        cp.async.ca.shared.global [at], [a], 4;
        cp.async.mbarrier.arrive.noinc.shared.b64 [full];
        {wait("full")}
        ld.shared.u32 r0, [w0];""",
        gives(WORDS[:64] ^ 32),
    ),
    "pipeline": program(
        f"""{OWN}
        @leads mbarrier.init.shared.b64 [full], 1;
        @leads mbarrier.init.shared.b64 [empty], 64;
        bar.sync 1;
        @leads mbarrier.arrive.expect_tx.shared.b64 _, [full], 256;
        @leads {LOAD} [start], [data], 256, [full];
        {wait("full")}
        ld.shared.u32 w1, [at];
        fence.proxy.async.shared::cta;
        mbarrier.arrive.shared.b64 _, [empty];
        {wait("empty")}
        @leads mbarrier.arrive.expect_tx.shared::cta.b64 _, [full], 256;
        @leads {LOAD} [start], [data+256], 256, [full];
        {wait("full", 1)}
        ld.shared.u32 r0, [at]; add.u32 r0, r0, w1;""",
        gives(2 * WORDS[:64] + 64),
    ),
    "store": program(
        f"""{OWN} {OTHER}
        st.shared.u32 [w0], tid;
        fence.proxy.async.shared::cta;
        bar.sync 1;
        @leads cp.async.bulk.global.shared::cta.bulk_group [data], [start], 256;
        cp.async.bulk.commit_group;
        cp.async.bulk.wait_group.read 0;
        bar.sync 2;
        st.shared.u32 [at], 0;
        cp.async.bulk.wait_group 0;
        bar.sync 3;
        ld.global.u32 r0, [a];""",
        gives(WORDS[:64] ^ 32),
    ),
    "cluster": program(
        f"""{OWN} xor.b32 w1, team, 1; mapa.shared::cluster.u32 w0, at, w1;
        st.shared::cluster.u32 [w0], team;
        barrier.cluster.arrive.release; barrier.cluster.wait.acquire;
        ld.shared.u32 r0, [at];""",
        gives(np.repeat([1, 0], 64)),
        teams=2,
    ),
    "registers": program(
        """setp.lt.u32 q, tid, 128;
        @q setmaxnreg.dec.sync.aligned.u32 40;
        @!q setmaxnreg.inc.sync.aligned.u32 232;
        mov.u32 r0, tid;""",
        gives(np.arange(384)),
        threads=384,
    ),
    "multicast": copies.load((20, 64), 2, (16, 64), (8, 0), 128, teams=2),
    "tensor store": copies.store((20, 64), 2, (16, 64), (8, 0), 128),
    "wgmma": products.warpgroup_product(("f16", "f16"), 8, "rk", 128),
    "tcgen05": products.tensor_product("f16", 16, "kk", 128),
    "pair": products.tensor_product("f16", 32, "kk", 128, teams=2),
}
# ptxas ignores setmaxnreg in a kernel with no bound on its registers, so a GPU would show nothing.
FOR_HOPPER = [name for name in PROGRAMS if name not in ("tcgen05", "pair", "registers")]
TARGETS = dict.fromkeys(PROGRAMS, "sm_90a") | dict.fromkeys(("tcgen05", "pair"), "sm_100a")
FENCE, COMMIT, WAIT = (
    f"wgmma.{each}.sync.aligned" for each in ("fence", "commit_group", "wait_group")
)
REWRITE = (
    "@leads ld.shared.u32 w0, [start+16480]; bar.sync 1; @leads st.shared.u32 [start+16480], w0;"
)

# A program, a pattern in it, what replaces that, the report, and the instruction that it blames.
MISTAKES = [
    ("copy", "wait_group 1", "wait_group 2", "until its thread's `cp.async.wait", "ld.shared"),
    ("copy", "bar.sync 1;", "", "data race: write of 'tile' by an asynchronous copy", "cp.async"),
    ("copy", "cp.async.commit_group;", "", "write by an asynchronous copy", "ld.shared"),
    ("copy to an mbarrier", "{ again.*", "", "data race", "cp.async.ca|ld.shared"),
    ("copy to an mbarrier", "cp.async.mbarrier.*", "mbarrier.arrive.shared.b64 _, [full];",
     "by an asynchronous copy", "cp.async.ca"),
    ("copy to an mbarrier", ".noinc", "", "deadlock: this wait for an mbarrier", "try_wait"),
    ("copy to an mbarrier", "bar.sync 1;", "", "team 0 has not initialised", "arrive"),
    ("pipeline", r"{ again.*\[full\], 0.*", "", "until a wait for its mbarrier succeeds", "data"),
    ("pipeline", r"{ again.*\[empty\].*", "bar.sync 2; mbarrier.arrive.shared.b64 _, [empty];",
     "before any wait has seen its last phase end", "bar.sync 2"),
    ("pipeline", r"{ again.*\[full\], 1.*", "", "'tile' by a bulk load", "data\\+256"),
    ("pipeline", r"{ again.*\[empty\].*", "", "'tile' by a bulk load|wait for an mbarrier", "full"),
    ("pipeline", r"\[full\], 1; @", "[full], 0; @", "'tile' by a bulk load|deadlock", "full"),
    ("pipeline", r"\[full\], 256", "[full], 512", "0 of its 1 arrival, and 256 bytes", "try_"),
    ("pipeline", r"\[empty\], 64", "[empty], 65", "lacks 1 of its 65 arrivals", "try_wait"),
    ("pipeline", r"\[empty\], 64", "[full], 64", "with no `mbarrier.inval` first", "init"),
    ("pipeline", r"arrive.shared.b64 _, \[empty\]", "arrive.noComplete.shared.b64 b, [empty], 1",
     ".noComplete is the last", "noComplete"),
    ("pipeline", r"arrive.shared.b64", "arrive.relaxed.cta.shared.b64", "by a bulk load", "data"),
    ("pipeline", "fence.proxy.*", "", "overwrites 'tile' with no `fence.proxy", "data\\+256"),
    ("store", "fence.proxy.*", "", "a bulk store reads 'tile' with no `fence.proxy.async`", "bulk"),
    ("store", "async.shared::cta;", "async.global;", "with no `fence.proxy.async`", "bulk_group"),
    ("store", "bar.sync 1;", "", "data race: read of 'tile' by a bulk store", "bulk_group"),
    ("store", "cp.async.bulk.wait_group.read.*", "", "`cp.async.bulk.wait_group.read`", "bulk_"),
    ("store", "wait_group 0", "wait_group.read 0", "without `.read`", "bulk_group"),
    ("tensor store", "cp.async.bulk.wait.*", "", "exits while this bulk store", "bulk_group"),
    ("cluster", "barrier.cluster.arrive.release.*", "", "data race: write of 'tile'", "st.shared"),
    ("cluster", "arrive.release", "arrive.relaxed", "data race: read of 'tile'", "ld.shared"),
    ("cluster", "barrier.cluster.arrive.release;", "", "without having arrived", "wait.acquire"),
    ("multicast", "barrier.cluster.*", "bar.sync 1;", "after its `init`", "multicast"),
    ("multicast", "{ again.*", "", "by a bulk load", "multicast"),
    ("registers", "u32 232", "u32 240", "wait for other warps to give up registers", "inc"),
    ("registers", r"dec\S* 40", "dec.sync.aligned.u32 176", "go down to 176 registers", "dec"),
    ("wgmma", f"{FENCE};", "", "no `wgmma.fence` comes before", "mma_async"),
    ("wgmma", f"{FENCE};", f"{FENCE}; add.f32 r1, r1, r1;", "write to its registers", "mma_async"),
    ("wgmma", f"{COMMIT};", "", "a wgmma that is still in flight", r"st.b32 \[row"),
    ("wgmma", f"{WAIT} 0", f"{WAIT} 1", "a wgmma that is still in flight", r"st.b32 \[row"),
    ("wgmma", f"{COMMIT};", f"{COMMIT}; ld.u32 r5, [data];", "still in flight", "ld.u32 r5"),
    ("wgmma", f"{FENCE};", f"{REWRITE} bar.sync 2; {FENCE};", "no `fence.proxy.async`", "mma_as"),
    ("wgmma", f"{COMMIT};", f"{COMMIT}; {REWRITE}", "the read by a wgmma", "st.shared"),
    ("wgmma", f"{FENCE};", f"shr.u32 w0, tid, 6; mad.wide.u32 b, w0, 64, b; {FENCE};",
     "with the same descriptors", "mma_async"),
    ("tcgen05", "tcgen05.wait::st.*", "", "tcgen05.st", "tcgen05.(st|ld|mma)"),
    ("tcgen05", "{ again.*", "", "by a tcgen05.mma", "tcgen05.mma"),
    ("tcgen05", r"(?m)^ *tcgen05.fence::after_thread_sync;", "", "by a tcgen05.ld", "tcgen05.ld"),
    ("tcgen05", "@p tcgen05.commit.*", "", "deadlock: this wait for an mbarrier", "try_wait"),
    ("tcgen05", "tcgen05.wait::ld.*", "", "tcgen05.ld", "tcgen05.ld"),
    ("tcgen05", "@q tcgen05.dealloc.*", "", "exits without freeing", "tcgen05.alloc"),
    ("pair", r"@q (tcgen05.dealloc.*)", r"setp.eq.and.u32 p, team, 0, q; @p \1",
     "wait for the other block of the pair to free", "dealloc"),
    ("pair", "both, 3", "both, 1", "deadlock", "try_wait|barrier.cluster"),
]  # fmt: skip


@cache
def spoilt(target):
    """The cases for one target, by their place in MISTAKES, and one module that has them all."""
    cases = {
        index: replace(PROGRAMS[name], body=re.sub(old, new, PROGRAMS[name].body))
        for index, (name, old, new, *_) in enumerate(MISTAKES)
        if TARGETS[name] == target
    }
    return cases, module_text(cases.values(), target)


def test_right_programs_get_no_report(accelerator):
    cases = [replace(PROGRAMS[name], name=name) for name in FOR_HOPPER]
    assert failures(cases, "sm_90a", accelerator) == []


def test_ptxas_takes_the_right_programs(tmp_path):
    result = assemble([PROGRAMS[name] for name in FOR_HOPPER], "sm_90a", tmp_path)
    assert result.returncode == 0, result.stderr


def test_warps_may_trade_registers():
    assert failures([PROGRAMS["registers"]], "sm_90a", "sim") == []


@pytest.mark.parametrize("index", range(len(MISTAKES)), ids=[f"{m[0]}: {m[1]}" for m in MISTAKES])
def test_a_mistake_is_reported_at_its_instruction(index):
    name, _, _, message, blamed = MISTAKES[index]
    cases, text = spoilt(TARGETS[name])
    with ptx.load(text, "sim", "check") as module, pytest.raises(ptx.DeviceError) as caught:
        launch(module, list(cases).index(index), cases[index])
    report = str(caught.value)
    assert re.search(message, report)
    line = int(re.match(r"PTX line (\d+): error: ", report)[1])
    assert re.search(blamed, text.splitlines()[line - 1]), report


def test_without_check_a_missing_wait_still_spoils_the_answer():
    case = PROGRAMS["copy"]
    case = replace(case, name="late", body=case.body.replace("wait_group 1", "wait_group 2"))
    assert failures([case], "sm_90a", "sim", "") == ["late"]


def test_a_report_gives_the_lines_of_the_source(tmp_path):
    source = tmp_path / "stage.c"
    source.write_text("tile[i] = a[i];\nb[i] = tile[j];\n")
    body = PROGRAMS["copy"].body.replace("cp.async.wait_group 1;", "")
    case = replace(PROGRAMS["copy"], body=".loc 1 1 1\n" + body.replace("ld.", ".loc 1 2 1\nld."))
    text = module_text([case], "sm_80") + f'.file 1 "{source}"\n'
    with ptx.load(text, "sim", "check") as module, pytest.raises(ptx.DeviceError) as caught:
        launch(module, 0, case)
    report = str(caught.value)
    assert report.startswith(f"{source}:2: error: data race: read of 'tile'")
    assert f"by an asynchronous copy, at {source}:1\n    1 | tile[i] = a[i];" in report
