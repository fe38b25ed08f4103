"""Wraps each form in a kernel, runs it, and compares results.

On a Hopper GPU, `python -m tests.sim.conformance.harness > tests/sim/conformance/recorded.txt`
renews the digests that stand in for the GPU where there is none.
"""

import hashlib
from pathlib import Path

import numpy as np

from omp2ptx.runtime import ptx
from omp2ptx.sim.syntax import WIDTHS
from tests.sim.conformance.forms import FAMILIES
from tests.sim.conformance.operands import CASES, column, type_of

RECORDED = Path(__file__).with_name("recorded.txt")
BLOCK = 64

PRELUDE = f"""
.version 8.1
.target sm_90
.address_size 64
.global .align 4 .u32 numbers[] = {{11, 22, 33}};
.const .align 2 .s16 constants[2][2] = {{{{1, -2}}, {{3}}}};
.shared .align 16 .b8 slots[{16 * BLOCK}];

.func (.param .b32 sum) triangle(.param .b32 n)
{{
    .reg .b32 own, rest;
    .reg .pred last;
    ld.param.b32 own, [n];
    mov.b32 rest, 0;
    setp.eq.u32 last, own, 0;
    @last bra done;
    {{
        .param .b32 given;
        .param .b32 got;
        sub.u32 rest, own, 1;
        st.param.b32 [given], rest;
        call (got), triangle, (given);
        ld.param.b32 rest, [got];
    }}
done:
    add.u32 own, own, rest;
    st.param.b32 [sum], own;
    ret;
}}
"""

# A row is four operands, two results, and a slot of two words.
ENTRY = f"""
.visible .entry form$NUMBER(.param .u64 rows)
{{
    .reg .b64 row, global_slot, shared_slot, address;
    .reg .b32 thread, index, word;
    mov.u32 thread, %tid.x;
    mov.u32 index, %ctaid.x;
    mad.lo.u32 index, index, {BLOCK}, thread;
    ld.param.u64 row, [rows];
    cvta.to.global.u64 row, row;
    mad.wide.u32 row, index, 64, row;
"""
SLOTS = """
    .local .align 16 .b8 local_slot[16];
    add.u64 global_slot, row, 48;
    mov.u64 shared_slot, slots;
    mad.wide.u32 shared_slot, thread, 16, shared_slot;
"""


def _kernel(number, form):
    lines = [ENTRY.replace("$NUMBER", str(number)), SLOTS * ("_slot" in form.code)]
    for index, (name, kind) in enumerate(zip("abcx", form.operands, strict=False)):
        width, place = WIDTHS[type_of(kind)], f"[row+{8 * index}]"
        if width == 1:
            lines.append(f".reg .pred {name}; ld.global.u32 word, {place};")
            lines.append(f"setp.ne.u32 {name}, word, 0;")
        else:
            lines.append(f".reg .b{width} {name}; ld.global.b{width} {name}, {place};")
    stores = []
    for index, (name, type) in enumerate(zip("de", form.results, strict=False)):
        width, place = WIDTHS[type], f"[row+{32 + 8 * index}]"
        if width == 1:
            lines.append(f".reg .pred {name};")
            stores.append(f"selp.u32 word, 1, 0, {name}; st.global.u32 {place}, word;")
        else:
            lines.append(f".reg .b{width} {name}; ld.global.b{width} {name}, {place};")
            stores.append(f"st.global.b{width} {place}, {name};")
    return "\n".join([*lines, form.code + ";", *stores, "ret;", "}"])


def module_text(forms):
    return PRELUDE + "".join(_kernel(number, form) for number, form in enumerate(forms))


def rows_for(form):
    rows = np.zeros((CASES, 8), np.uint64)
    for position, kind in enumerate(form.operands):
        rows[:, position] = column(kind, position, len(form.operands))
    return rows


def run(forms, device, options=""):
    """For each form, an array of both results of every case."""
    results = []
    with ptx.load(module_text(forms), device, options) as module:
        for number, form in enumerate(forms):
            rows = rows_for(form)
            module.launch(f"form{number}", CASES // BLOCK, BLOCK, rows)
            results.append(rows[:, 4:6].copy())
    return results


def digest(result):
    return hashlib.sha256(result.tobytes()).hexdigest()[:8]


def _as_numbers(type, bits):
    if type == "bf16":
        return _as_numbers("f32", bits << np.uint64(16))
    size = WIDTHS[type] // 8
    return bits.astype(f"u{size}").view(f"f{size}").astype(np.float64)


def _within_error(form, type, ours, theirs):
    if type.endswith("x2"):
        halves = [(ours >> np.uint64(by), theirs >> np.uint64(by)) for by in (0, 16)]
        low, high = (_within_error(form, type[:-2], a & 0xFFFF, b & 0xFFFF) for a, b in halves)
        return low & high
    with np.errstate(all="ignore"):
        a, b = _as_numbers(type, ours), _as_numbers(type, theirs)
        near = np.abs(a - b) <= form.absolute
    units = np.maximum(ours, theirs) - np.minimum(ours, theirs)  # huge if the signs differ
    return np.where(
        np.isnan(a) | np.isnan(b), np.isnan(a) & np.isnan(b), near | (units <= form.ulps)
    )


def is_exact(form):
    return not (form.ulps or form.absolute)


def disagreement(form, simulated, real):
    """A description of the first cases that differ; or None."""
    if is_exact(form):
        agree = (simulated == real).all(axis=1)
    else:
        agree = _within_error(form, form.results[0], simulated[:, 0], real[:, 0])
    wrong = np.flatnonzero(~agree)
    if not wrong.size:
        return None
    rows = rows_for(form)

    def show(words, count):
        return " ".join(f"{word:x}" for word in words[:count])

    count = len(form.results)
    cases = [
        f"({show(rows[i], len(form.operands))}) gave {show(simulated[i], count)}, "
        f"not {show(real[i], count)}"
        for i in wrong[:3]
    ]
    return f"{form.code}: {wrong.size} differ: {'; '.join(cases)}"


def record(family, results):
    pairs = zip(FAMILIES[family], results, strict=True)
    return [f"{digest(result)} {form.code}" for form, result in pairs if is_exact(form)]


if __name__ == "__main__":
    for name, family in FAMILIES.items():
        print(*record(name, run(family, "cuda")), sep="\n", end="\n" * is_exact(family[0]))
