"""What orders two accesses and what does not, and threads that wait for ever, in plain PTX."""

import pytest

FIRST_TEAM_PUBLISHES = """
    setp.eq.u32 p, team, 1; @!p bra wait;
    st.u32 [base+4], 7; {release} [base], 1; ret;
wait:
    {poll} r0, [base]; setp.eq.u32 p, r0, 0; @p bra wait;
    {fence} ld.u32 r0, [base+4]; st.u32 [base+8], r0;
"""


@pytest.mark.parametrize(
    ("release", "poll", "fence"),
    [
        ("st.release.gpu.u32", "ld.acquire.gpu.u32", ""),
        ("membar.gl; st.volatile.u32", "ld.volatile.u32", "membar.gl;"),
        ("fence.acq_rel.sys; red.add.u32", "ld.relaxed.sys.u32", "fence.sc.gpu;"),
    ],
)
def test_a_release_and_an_acquire_order_two_teams(snippets, release, poll, fence):
    body = FIRST_TEAM_PUBLISHES.format(release=release, poll=poll, fence=fence)
    assert snippets.run(body, grid=2, block=1)[2] == 7


@pytest.mark.parametrize(
    ("release", "poll", "fence"),
    [
        ("st.relaxed.gpu.u32", "ld.acquire.gpu.u32", ""),
        ("st.release.gpu.u32", "ld.relaxed.gpu.u32", ""),
        ("membar.cta; st.volatile.u32", "ld.volatile.u32", "membar.gl;"),
        ("membar.gl; st.volatile.u32", "ld.volatile.u32", "membar.cta;"),
    ],
)
def test_half_of_that_or_too_small_a_scope_is_a_race(snippets, release, poll, fence):
    body = FIRST_TEAM_PUBLISHES.format(release=release, poll=poll, fence=fence)
    report = snippets.report(body, grid=2, block=1)
    assert "PTX line 17: error: data race: read of 'data'" in report
    assert "the write by team 1, thread 0, at PTX line 14" in report


EXCHANGE = """
    mov.u32 r0, tile; mad.lo.u32 r1, tid, 4, r0; st.shared.u32 [r1], tid;
    {between}
    xor.b32 r2, tid, {partner}; mad.lo.u32 r2, r2, 4, r0; ld.shared.u32 r2, [r2]; st.u32 [own], r2;
"""
TWO_PLACES = "and.b32 r3, tid, 1; setp.eq.u32 p, r3, 0; @p {0} 0; @!p {0} 0;"
PRODUCER = "setp.lt.u32 p, tid, 32; @p bar.sync 1, 64; @!p bar.arrive 1, 64; @!p ret;"


@pytest.mark.parametrize(
    ("between", "partner"),
    [
        ("bar.sync 0;", 32),
        ("bar.warp.sync -1;", 1),
        (TWO_PLACES.format("barrier.sync"), 33),
        (PRODUCER, 32),
    ],
)
def test_barriers_order_shared_memory(snippets, between, partner):
    data = snippets.run(EXCHANGE.format(between=between, partner=partner), block=64)
    assert list(data[:32]) == [thread ^ partner for thread in range(32)]


@pytest.mark.parametrize(("between", "partner"), [("", 1), ("bar.warp.sync -1;", 32)])
def test_shared_memory_races_without_them(snippets, between, partner):
    report = snippets.report(EXCHANGE.format(between=between, partner=partner), block=64)
    assert "data race: write of 'tile'" in report
    assert "in shared memory" in report


def test_the_read_only_cache_may_not_follow_a_write(snippets):
    load, store = "ld.global.nc.u32 r0, [own];", "st.u32 [own], tid;"
    assert snippets.run(f"{load} {store}")[5] == 5
    report = snippets.report(f"{store} bar.sync 0;\n{load}")
    assert "PTX line 14: error: this reads 'data' through the read-only cache" in report
    assert "note: it may miss the write by team 0" in report


def test_neighbouring_bytes_do_not_race(snippets):
    data = snippets.run("mad.wide.u32 a0, tid, 1, base; st.u8 [a0], tid;")
    assert list(data.view("u1")[:32]) == list(range(32))


def test_the_plain_load_that_starts_a_swap_loop_does_not_race(snippets):
    body = """
        ld.u32 r0, [base];
        again: mov.b32 r1, r0; add.u32 r2, r1, 2; atom.cas.b32 r0, [base], r1, r2;
        setp.ne.u32 p, r0, r1; @p bra again;
    """
    assert snippets.run(body)[0] == 64


def test_each_team_has_fresh_shared_memory(snippets):
    body = "st.shared.u32 [tile], 1; ld.shared.u32 r0, [tile]; red.add.u32 [base], r0;"
    assert snippets.run(body, grid=100, block=1)[0] == 100


def test_aligned_barriers_at_two_places_are_reported(snippets):
    report = snippets.report(TWO_PLACES.format("bar.sync"), options="")
    assert "not all threads reach the same barrier" in report


def test_a_barrier_that_some_threads_skip_is_reported(snippets):
    report = snippets.report("setp.lt.u32 p, tid, 33; @p bar.sync 0;", block=40, options="")
    assert "not all threads reach this barrier" in report
    assert "thread 0 and 32 others wait at a barrier, at PTX line 13" in report
    assert "thread 33 and 6 others have already finished" in report


def test_a_shuffle_that_waits_for_a_lane_at_a_barrier_is_a_deadlock(snippets):
    body = "setp.eq.u32 p, tid, 9; @!p shfl.sync.idx.b32 r0, tid, 0, 31, -1;\nbar.sync 0;"
    report = snippets.report(body, options="")
    assert "deadlock: not all the lanes in the mask 0xffffffff" in report
    assert "thread 9 waits at a barrier, at PTX line 14" in report


@pytest.mark.parametrize(("relation", "mask"), [("lt", 0xFF), ("ge", 0xFFFFFF00)])
def test_lanes_may_not_shuffle_while_others_of_the_warp_wait_at_a_barrier(snippets, relation, mask):
    shuffle = f"setp.{relation}.u32 p, tid, 8; @p shfl.sync.bfly.b32 r0, tid, 1, 31, {mask};\n"
    report = snippets.report(shuffle + "barrier.sync 0;")
    assert "PTX line 13: error: some lanes meet here while others of their warp wait" in report
    for gathered in ("bar.sync 0;", "bar.warp.sync -1; barrier.sync 0;"):
        data = snippets.run(f"{shuffle} {gathered} @p st.u32 [own], r0;")
        assert list(data[:32]) == [(lane ^ 1) * (mask >> lane & 1) for lane in range(32)]


def test_a_lock_that_is_never_released_is_a_deadlock(snippets):
    body = "again: atom.cas.b32 r0, [base], 0, 1; setp.ne.u32 p, r0, 0; @p bra again;"
    report = snippets.report(body, grid=2, options="patience=0")
    assert "deadlock: this loop waits for a change to 'data'" in report


def test_teams_that_wait_for_more_teams_than_fit_deadlock(snippets):
    body = """
        red.add.u32 [base], 1;
        again: ld.volatile.u32 r0, [base]; setp.ne.u32 p, r0, {}; @p bra again;
    """
    assert snippets.run(body.format(64), grid=64, block=1, options="patience=0")[0] == 64
    report = snippets.report(body.format(70), grid=70, block=1, options="patience=0")
    assert "6 of the 70 teams cannot start until others finish" in report


def test_a_long_wait_that_gives_up_is_no_deadlock(snippets):
    body = """
        mov.u32 r1, 0;
        again: ld.volatile.u32 r0, [base];
        add.u32 r1, r1, 1; setp.lt.u32 p, r1, 20000; @p bra again;
        st.u32 [own+4], r1;
    """
    assert snippets.run(body, block=2, options="patience=0")[1] == 20000
