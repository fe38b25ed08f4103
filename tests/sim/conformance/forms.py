"""Every form of every modelled instruction, as PTX that computes `d` and `e` from `a` to `x`."""

from itertools import product
from typing import NamedTuple


class Form(NamedTuple):
    code: str
    results: tuple[str, ...]
    operands: tuple[str, ...]
    ulps: float = 0  # the documented error of an approximate instruction,
    absolute: float = 0  # or this, whichever is larger


def expand(pattern, signature, **error):
    """`add.{rn,rz}.{f32,f64}` with "T=T T": T is the last type in the name, and D the one before.

    A pattern that has no operands gets them from the signature.
    """
    pieces = [piece.split("}") for piece in pattern.split("{")]
    choices = [piece[0].split(",") for piece in pieces[1:]]
    for chosen in product(*choices):
        code = pieces[0][0] + "".join(c + p[1] for c, p in zip(chosen, pieces[1:], strict=True))
        *_, before, last = ["", *code.split()[0].split(".")]
        wide = last[0] + str(2 * int(last[1:])) if last[1:].isdigit() else ""
        types = {"T": last, "D": before, "W": wide}
        results, operands = (
            tuple(types.get(word, word) for word in side.split()) for side in signature.split("=")
        )
        if " " not in code:
            code += " " + ", ".join(["|".join("de"[: len(results)]), *"abcx"[: len(operands)]])
        code = code.replace("$T", last).replace("<", "{").replace(">", "}")
        yield Form(code, results, operands, **error)


INT = "{u16,u32,u64,s16,s32,s64}"
ANY_INT = "{u8,u16,u32,u64,s8,s16,s32,s64}"
WORD = "{u32,u64,s32,s64}"
BITS = "{b16,b32,b64}"
ROUND = "{rn,rz,rm,rp}"
INTEGRAL = "{rni,rzi,rmi,rpi}"
FTZ, SAT = "{,.ftz}", "{,.sat}"
F16, BF16 = "{f16,f16x2}", "{bf16,bf16x2}"
RELATION = "{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}"
ALL = "0xffffffff"

INTEGER = [
    (f"{{add,sub,min,max,div,rem,mul.lo,mul.hi}}.{INT}", "T=T T"),
    ("{add,min,max}.{u16x2,s16x2}", "T=T T"),
    ("{min,max}.relu.{s32,s16x2}", "T=T T"),
    ("{add,sub}.sat.s32", "T=T T"),
    ("mul.wide.{u16,u32,s16,s32}", "W=T T"),
    ("mad.wide.{u16,u32,s16,s32}", "W=T T W"),
    (f"{{mad.lo,mad.hi,sad}}.{INT}", "T=T T T"),
    ("{mad,mad24}.hi.sat.s32", "T=T T T"),
    ("mul24.{lo,hi}.{u32,s32}", "T=T T"),
    ("mad24.{lo,hi}.{u32,s32}", "T=T T T"),
    ("{abs,neg}.{s16,s32,s64}", "T=T"),
    ("{dp4a,dp2a.lo,dp2a.hi}.{u32,s32}.{u32,s32}", "u32=u32 u32 u32"),
    (f"add.cc.{WORD} d, a, b; addc.cc.$T d, c, x; addc.$T e, a, 0", "T T=T T T T"),
    (f"sub.cc.{WORD} d, a, b; subc.cc.$T d, c, x; subc.$T e, a, 0", "T T=T T T T"),
    (f"mad.{{lo,hi}}.cc.{WORD} d, a, b, c; madc.{{lo,hi}}.$T e, a, b, x", "T T=T T T T"),
    (f"add.cc.{WORD} d, c, x; madc.hi.cc.$T d, a, b, c; addc.$T e, 0, 0", "T T=T T T T"),
]

BITWISE = [
    ("{and,or,xor}.{pred,b16,b32,b64}", "T=T T"),
    ("{not,mov}.{pred,b16,b32,b64}", "T=T"),
    (f"cnot.{BITS}", "T=T"),
    ("lop3.b32 d, a, b, c, {0x1a,0x80,0x96,0xe8}", "T=T T T"),
    (f"{{shl,shr}}.{BITS}", "T=T amount"),
    (f"shr.{INT}", "T=T amount"),
    (f"shr.{INT} d, a, {{0,5,15,40,64}}", "T=T"),
    ("shf.{l,r}.{clamp,wrap}.b32", "T=T T amount"),
    ("bmsk.{clamp,wrap}.b32", "T=amount amount"),
    ("szext.{clamp,wrap}.{u32,s32}", "T=T amount"),
    ("prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}", "b32=b32 b32 b32"),
    (f"bfe.{WORD}", "T=T byte byte"),
    ("bfi.{b32,b64}", "T=T T byte byte"),
    ("brev.{b32,b64}", "T=T"),
    ("{popc,clz}.{b32,b64}", "u32=T"),
    (f"bfind{{,.shiftamt}}.{WORD}", "u32=T"),
    ("fns.b32", "T=T lane step"),
    ("mov.b64 d, <a, b>", "b64=b32 b32"),
    ("mov.b64 d, <a, b, c, x>", "b64=b16 b16 b16 b16"),
    ("mov.b32 <d, e>, a", "b16 b16=b32"),
    ("mov.b64 <_, d>, a", "b32=b64"),
    ("mov.f32 d, {0f3FC00001,1.1,-2.5e-3,0d3FF0000010000001}", "T="),
    ("mov.u32 d, {017,0b101,0x1fU,-3,WARP_SZ}", "T="),
]

FLOATING = [
    (f"{{add,sub,mul}}.{ROUND}{FTZ}{SAT}.f32", "T=T T"),
    (f"{{add,sub,mul,div}}.{ROUND}.f64", "T=T T"),
    (f"{{add,sub,mul}}{FTZ}{SAT}.{F16}", "T=T T"),
    ("{add,sub,mul}.{f32,f64,bf16,bf16x2}", "T=T T"),
    (f"{{fma,mad}}.{ROUND}{FTZ}{SAT}.f32", "T=T T T"),
    (f"{{fma,mad}}.{ROUND}.f64", "T=T T T"),
    (f"fma.rn{FTZ}{{,.sat,.relu}}.{F16}", "T=T T T"),
    (f"fma.rn{{,.relu}}.{BF16}", "T=T T T"),
    (f"div.{ROUND}{FTZ}.f32", "T=T T"),
    (f"{{rcp,sqrt}}.{ROUND}{{.f32,.ftz.f32,.f64}}", "T=T"),
    (f"{{min,max}}{FTZ}{{,.NaN}}{{,.xorsign.abs}}.{{f32,f16,f16x2}}", "T=T T"),
    (f"{{min,max}}{{,.NaN}}{{,.xorsign.abs}}.{BF16}", "T=T T"),
    ("{min,max}.f64", "T=T T"),
    (f"{{neg,abs}}{FTZ}.{{f32,f16,f16x2}}", "T=T"),
    ("{neg,abs}.{f64,bf16,bf16x2}", "T=T"),
    ("copysign.{f32,f64}", "T=T T"),
    ("testp.{finite,infinite,number,notanumber,normal,subnormal}.{f32,f64}", "pred=T"),
]

# The bounds are the PTX manual's, plus half a unit for the simulator's own rounding.
APPROXIMATE = [
    (f"div.{{approx,full}}{FTZ}.f32", "T=T T", {"ulps": 2.5}),
    (f"rcp.approx{FTZ}.f32", "T=T", {"ulps": 1.5}),
    (f"{{sqrt,rsqrt,ex2}}.approx{FTZ}.f32", "T=T", {"ulps": 2.5}),
    (f"lg2.approx{FTZ}.f32", "T=T", {"ulps": 4.5, "absolute": 2**-22}),
    (f"{{sin,cos}}.approx{FTZ}.f32", "T=angle", {"absolute": 2**-20.5}),
    ("tanh.approx.f32", "T=T", {"ulps": 2**13}),
    ("{tanh,ex2}.approx.{f16,f16x2}", "T=T", {"ulps": 2.5}),
    ("{tanh.approx,ex2.approx.ftz}.{bf16,bf16x2}", "T=T", {"ulps": 2.5}),
    ("rsqrt.approx.f64", "T=T", {"ulps": 2.5}),
    ("{rcp,rsqrt}.approx.ftz.f64", "T=T", {"ulps": 2**33}),
]

COMPARISON = [
    (f"setp.{{eq,ne,lt,le,gt,ge}}.{INT}", "pred pred=T T"),
    ("setp.{lo,ls,hi,hs}.{u16,u32,u64}", "pred=T T"),
    (f"setp.{{eq,ne}}.{BITS}", "pred=T T"),
    (f"setp.{RELATION}{{.f32,.ftz.f32,.f64,.f16,.ftz.f16,.bf16}}", "pred=T T"),
    ("setp.{lt,neu}.{f16x2,bf16x2}", "pred pred=T T"),
    ("setp.lt.{and,or,xor}.{s32,f32} d|e, a, b, {c,!c}", "pred pred=T T pred"),
    ("set.{eq,lt}.{u32,s32,f32}.{s16,u32,s64,f32,f64}", "D=T T"),
    ("set.gtu.{f16.f16,f16.f32,u16.f16,u32.f16x2,f16x2.f16x2,bf16.f32,bf16x2.bf16x2}", "D=T T"),
    ("set.le.xor.u32.f32", "D=T T pred"),
    ("selp.{b16,s32,u64,f32,f64}", "T=T T pred"),
    ("slct.{b16,u32,f32,f64}.{s32,f32}", "D=D D T"),
    ("slct.ftz.u32.f32", "D=D D T"),
]

CONVERSION = [
    (f"cvt.{ANY_INT}.{ANY_INT}", "D=T"),
    ("cvt.{u8,s8,u16,s16}.{s32,u64}", "b32=T"),
    ("cvt.{s32,u64}.{s8,u8,s16}", "D=b32"),
    ("cvt.sat.{u8,s8,u16,s16}.{u32,s32,u64,s64}", "D=T"),
    ("cvt.sat.{u32.s32,s32.u32,u32.s64,s32.s64,s32.u64,u64.s64,s64.u64,u64.s8}", "D=T"),
    (f"cvt.{ROUND}.{{f16,f32,f64}}.{ANY_INT}", "D=T"),
    (f"cvt.{ROUND}.bf16.{INT}", "D=T"),
    ("cvt.rn.sat.{f16,f32,f64}.s32", "D=T"),
    (f"cvt.{INTEGRAL}.{ANY_INT}.{{f16,f32,f64}}", "D=T"),
    (f"cvt.{INTEGRAL}.{INT}.bf16", "D=T"),
    (f"cvt.{INTEGRAL}.ftz{SAT}.{{s32,u64}}.f32", "D=T"),
    (f"cvt.{INTEGRAL}.{{f16.f16,bf16.bf16,f32.f32,ftz.f32.f32,sat.f32.f32,f64.f64}}", "D=T"),
    (f"cvt.{ROUND}{SAT}.{{f16.f32,ftz.f16.f32,f16.f64,f32.f64,ftz.f32.f64}}", "D=T"),
    (f"cvt.{ROUND}.{{bf16.f32,bf16.f64}}", "D=T"),
    (f"cvt{SAT}.{{f32.f16,f64.f16,f64.f32,ftz.f64.f32,ftz.f32.f32,f32.f32,f64.f64}}", "D=T"),
    ("cvt.{f32.bf16,f64.bf16,rn.bf16.f16,rn.f16.bf16}", "D=T"),
    ("cvt.{rn,rz}{.relu,.satfinite}.{f16,bf16}.f32", "D=T"),
    ("cvt.{rn,rz}{,.relu,.satfinite}.{f16x2,bf16x2}.f32", "D=T T"),
    ("cvt.{rna,rn,rz,rn.relu,rna.satfinite}.tf32.f32", "D=T"),
]


def _atomics(space):
    """Each thread has a slot of its own in each space, which starts as `c`."""
    for opcode, result in (("atom", "d, "), ("red", "")):
        operands = f" {result}[{space}_slot], a"
        for name in (
            "add.{u32,s32,u64,f32,f64}",
            "add.noftz.{f16,f16x2,bf16,bf16x2}",
            f"{{min,max}}.{WORD}",
            "{and,or,xor}.{b32,b64}",
            "{inc,dec}.u32",
        ):
            yield f"{opcode}.{space}.{name}{operands}", "T T=T T"
    yield f"atom.{space}.exch.{{b32,b64}} d, [{space}_slot], a", "T T=T T"
    yield f"atom.acq_rel.gpu.{space}.cas.{BITS} d, [{space}_slot], a, c", "T T=T T T"


def _with_slot(space):
    """Stores `b` in the slot first, and reads the slot into `e` afterwards."""
    for pattern, signature in _atomics(space):
        for form in expand(pattern, signature):
            bits = "b" + {"f16": "16", "bf16": "16", "f16x2": "32", "bf16x2": "32"}.get(
                form.results[0], form.results[0][1:]
            )
            place = f"[{space}_slot]"
            code = f"st.{space}.{bits} {place}, b; {form.code}; ld.{space}.{bits} e, {place}"
            yield form._replace(code=code)


def _through(space):
    slot = f"[{space}_slot"
    generic = f"cvta.{space}.u64 address, {space}_slot"
    return [
        (f"st.{space}.b64 {slot}], a; ld.{space}.{ANY_INT} d, {slot}]", "b64=b64"),
        (f"st.{space}.b64 {slot}], a; st.{space}.{{b8,b16,b32}} {slot}+4], b;"
         f" ld.{space}.b64 d, {slot}]", "b64=b64 b64"),
        (f"st.{space}.v4.b32 {slot}], <a, b, c, x>; ld.{space}.v2.b64 <d, e>, {slot}]",
         "b64 b64=b32 b32 b32 b32"),
        (f"{generic}; st.f64 [address+8], a; cvta.to.{space}.u64 address, address;"
         f" ld.{space}.v2.f32 <d, e>, [address+8]", "f32 f32=f64"),
        (f"{generic}; isspacep.{{global,shared,local,const}} d, address", "pred="),
    ]  # fmt: skip


MEMORY = [
    *_through("global"),
    *_through("shared"),
    *_through("local"),
    ("st.{volatile,relaxed.gpu,release.sys}.global.u32 [global_slot], a;"
     " {membar.cta,membar.gl,fence.sc.sys,fence.acq_rel.gpu};"
     " ld.acquire.gpu.global.u32 d, [global_slot]", "u32=u32"),
    ("{ld.global.nc,ld.global.cg,ldu.global}.u32 d, [numbers+4]; ld.const.s16 e, [constants+2]",
     "u32 s32="),
    ("prefetch.global.L2 [global_slot]; prefetchu.L1 [global_slot]; nanosleep.u32 1; mov.b32 d, a",
     "b32=b32"),
]  # fmt: skip

CONTROL = [
    ("mov.b32 d, a; @{c,!c} add.s32 d, d, b", "b32=b32 b32 pred"),
    ("mov.b32 d, a; @b bra skip; not.b32 d, d; skip: @b exit", "b32=b32 pred"),
    ("and.b32 e, a, 1; list: .branchtargets even, odd; brx.idx e, list; even: mov.b32 d, 2;"
     " bra.uni done; odd: mov.b32 d, 3; done: not.b32 e, e", "b32 b32=b32"),
    ("< .param .b32 given; .param .b32 got; st.param.b32 [given], a; call (got), triangle, (given);"
     " ld.param.b32 d, [got]; > not.b32 d, d", "b32=lane"),
    ("mov.u32 d, %{tid.x,tid.y,ntid.x,ntid.z,ctaid.x,nctaid.x,nctaid.y,laneid,dynamic_smem_size}",
     "u32="),
    ("mov.u32 d, %lanemask_{eq,le,lt,ge,gt}", "u32="),
]  # fmt: skip

WARP = [
    (f"shfl.sync.{{up,down,bfly,idx}}.b32 d|e, a, b, {{0,31,0x181f,0x1000,0x1c03,c}}, {ALL}",
     "b32 pred=b32 amount b32"),
    (f"vote.sync.{{all,any,uni}}.pred d, {{a,!a}}, {ALL}", "pred=rare"),
    (f"vote.sync.ballot.b32 d, a, {ALL}", "b32=pred"),
    (f"vote.sync.ballot.b32 e, a, {ALL}; @a vote.sync.ballot.b32 d, b, e", "b32 b32=pred pred"),
    (f"match.any.sync.b32 d, a, {ALL}", "b32=lane"),
    (f"match.any.sync.b64 d, a, {ALL}", "b32=b64"),
    (f"match.all.sync.b32 d|e, a, {ALL}", "b32 pred=few"),
    (f"redux.sync.{{add,min,max}}.{{u32,s32}} d, a, {ALL}", "T=T"),
    (f"redux.sync.{{and,or,xor}}.b32 d, a, {ALL}", "T=few"),
    (f"bar.warp.sync {ALL}; activemask.b32 d", "b32="),
    ("{bar,barrier,barrier.cta}.red.popc.u32 d, {0,1}, {a,!a}", "u32=pred"),
    ("barrier.red.{and,or}.pred d, 2, 64, {a,!a}", "pred=rare"),
    ("st.shared.b32 [shared_slot], a; {bar.sync 0,barrier.sync 3,barrier.sync.aligned 1};"
     " ld.shared.b32 d, [slots+16]", "b32=b32"),
]  # fmt: skip


def _all(entries):
    return [
        form
        for pattern, signature, *error in entries
        for form in expand(pattern, signature, **(error[0] if error else {}))
    ]


FAMILIES = {
    "integer": _all(INTEGER),
    "bitwise": _all(BITWISE),
    "floating": _all(FLOATING),
    "approximate": _all(APPROXIMATE),
    "comparison": _all(COMPARISON),
    "conversion": _all(CONVERSION),
    "memory": _all(MEMORY),
    "atomic": [*_with_slot("global"), *_with_slot("shared")],
    "control": _all(CONTROL),
    "warp": _all(WARP),
}
