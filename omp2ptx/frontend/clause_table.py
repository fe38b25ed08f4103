"""Every clause: the form of its arguments, its modifiers, and the constructs that take it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

TILE_PRAGMA = "pragma tile"


class Form(Enum):
    NONE = auto()
    EXPRESSION = auto()
    EXPRESSIONS = auto()
    KEYWORD = auto()  # one of `keywords`, then maybe an expression
    VARIABLES = auto()
    LOCATORS = auto()  # variables, members and array sections
    RAW = auto()  # read by whatever handles the directive


@dataclass(frozen=True)
class ClauseSpec:
    name: str
    form: Form
    leaves: frozenset[str]
    modifiers: tuple[str, ...]  # "<operator>" and "<expression>" stand for any such
    keywords: tuple[str, ...]
    optional: bool  # the parentheses may be left out
    unique: bool
    trailing: bool  # more follows the arguments, after a colon


def _clause(
    names: str,
    form: Form,
    leaves: str,
    modifiers: str = "",
    *,
    keywords: str = "",
    optional: bool = False,
    trailing: bool = False,
) -> list[ClauseSpec]:
    constructs = frozenset(leaf.replace("_", " ") for leaf in leaves.split())
    repeatable = form in (Form.VARIABLES, Form.LOCATORS, Form.RAW)
    return [
        ClauseSpec(
            name,
            form,
            constructs,
            tuple(modifiers.split()),
            tuple(keywords.split()),
            optional,
            not repeatable and name not in ("if", "defaultmap", "holds"),
            trailing,
        )
        for name in names.split()
    ]


_MOTION = "target_enter_data target_exit_data target_update"
_DEVICE = f"target target_data {_MOTION} pragma_tile"
_LOOPS = "distribute for simd loop taskloop"
_DECLARE = "declare_target begin_declare_target"
_ASSUME = "assume assumes begin_assumes"
_PRIVATE = "target teams distribute parallel for sections single scope task taskloop"
_DEPEND = "in out inout mutexinoutset inoutset depobj iterator source sink"
_MAP = "to from tofrom alloc release delete storage always close present self mapper iterator"
_NONE, _EXPRESSION, _KEYWORD = Form.NONE, Form.EXPRESSION, Form.KEYWORD
_VARIABLES, _LOCATORS, _RAW = Form.VARIABLES, Form.LOCATORS, Form.RAW

# fmt: off
CLAUSES = [
    # Devices and data
    *_clause("if", _EXPRESSION, f"{_DEVICE} teams parallel simd task taskloop cancel", "<name>"),
    *_clause("device", _EXPRESSION, f"{_DEVICE} dispatch interop", "device_num ancestor"),
    *_clause("map", _LOCATORS, "target target_data target_enter_data target_exit_data "
             "declare_mapper pragma_tile", _MAP),
    *_clause("to from", _LOCATORS, "target_update", "present mapper iterator"),
    *_clause("defaultmap", _KEYWORD, "target", trailing=True,
             keywords="alloc to from tofrom firstprivate none default present storage private"),
    *_clause("is_device_ptr", _VARIABLES, "target dispatch pragma_tile"),
    *_clause("has_device_addr", _LOCATORS, "target"),
    *_clause("use_device_ptr", _VARIABLES, "target_data"),
    *_clause("use_device_addr", _LOCATORS, "target_data"),
    *_clause("uses_allocators", _RAW, "target"),
    *_clause("nowait", _EXPRESSION, f"target {_MOTION} pragma_tile for sections single scope "
             "taskwait dispatch interop", optional=True),
    *_clause("depend", _LOCATORS, f"{_DEVICE} task taskwait depobj dispatch interop", _DEPEND),
    # Data sharing
    *_clause("private", _VARIABLES, f"{_PRIVATE} simd loop pragma_tile"),
    *_clause("firstprivate", _VARIABLES, _PRIVATE, _PRIVATE),
    *_clause("lastprivate", _VARIABLES, f"{_LOOPS} sections", "conditional"),
    *_clause("shared", _VARIABLES, "teams parallel task taskloop"),
    *_clause("default", _KEYWORD, "teams parallel task taskloop",
             keywords="shared none private firstprivate"),
    *_clause("linear", _VARIABLES, "for simd", trailing=True),
    *_clause("induction", _RAW, "distribute for simd taskloop"),
    *_clause("reduction", _LOCATORS, "teams parallel for simd loop sections scope taskloop "
             "pragma_tile", "<operator> default task inscan"),
    *_clause("task_reduction", _LOCATORS, "taskgroup", "<operator>"),
    *_clause("in_reduction", _LOCATORS, "target task taskloop", "<operator>"),
    *_clause("copyprivate", _VARIABLES, "single"),
    *_clause("copyin", _VARIABLES, "parallel"),
    *_clause("allocate", _VARIABLES, f"{_PRIVATE} taskgroup", "<expression> allocator align"),
    *_clause("allocator align", _EXPRESSION, "allocate"),
    # Teams, threads and loops
    *_clause("num_teams", _EXPRESSION, "teams", "<expression>"),
    *_clause("thread_limit", _EXPRESSION, "target teams"),
    *_clause("num_threads", _EXPRESSION, "parallel"),
    *_clause("proc_bind", _KEYWORD, "parallel", keywords="master primary close spread"),
    *_clause("safesync", _EXPRESSION, "parallel", optional=True),
    *_clause("collapse", _EXPRESSION, f"{_LOOPS} pragma_tile"),
    *_clause("schedule", _KEYWORD, "for", "monotonic nonmonotonic simd",
             keywords="static dynamic guided auto runtime"),
    *_clause("dist_schedule", _KEYWORD, "distribute", keywords="static"),
    *_clause("ordered", _EXPRESSION, "for", optional=True),
    *_clause("order", _KEYWORD, "distribute for simd loop", "reproducible unconstrained",
             keywords="concurrent"),
    *_clause("bind", _KEYWORD, "loop", keywords="teams parallel thread"),
    *_clause("safelen simdlen", _EXPRESSION, "simd"),
    *_clause("aligned", _VARIABLES, "simd", trailing=True),
    *_clause("nontemporal", _VARIABLES, "simd"),
    *_clause("inclusive exclusive", _LOCATORS, "scan"),
    *_clause("sizes", Form.EXPRESSIONS, "tile pragma_tile"),
    *_clause("permutation", Form.EXPRESSIONS, "interchange"),
    *_clause("full", _NONE, "unroll"),
    *_clause("partial", _EXPRESSION, "unroll", optional=True),
    # Synchronisation and tasks
    *_clause("filter", _EXPRESSION, "masked"),
    *_clause("hint", _EXPRESSION, "atomic critical"),
    *_clause("read write update capture compare weak", _NONE, "atomic"),
    *_clause("seq_cst acq_rel acquire release relaxed", _NONE, "atomic flush"),
    *_clause("fail", _KEYWORD, "atomic", keywords="seq_cst acquire relaxed"),
    *_clause("threads simd", _NONE, "ordered"),
    *_clause("depend doacross", _RAW, "ordered"),
    *_clause("parallel for sections taskgroup", _NONE, "cancel cancellation_point"),
    *_clause("final priority", _EXPRESSION, "task taskloop"),
    *_clause("untied mergeable", _NONE, "task taskloop"),
    *_clause("affinity", _LOCATORS, "task", "iterator"),
    *_clause("detach", _VARIABLES, "task"),
    *_clause("grainsize num_tasks", _EXPRESSION, "taskloop", "strict"),
    *_clause("nogroup", _NONE, "taskloop target_data"),
    *_clause("destroy update", _RAW, "depobj", optional=True),
    # Declarations and variants
    *_clause("to enter link local", _RAW, "declare_target"),
    *_clause("device_type", _KEYWORD, f"{_DECLARE} groupprivate", keywords="host nohost any"),
    *_clause("indirect", _EXPRESSION, _DECLARE, optional=True),
    *_clause("initializer", _RAW, "declare_reduction"),
    *_clause("match", _RAW, "declare_variant begin_declare_variant"),
    *_clause("adjust_args append_args", _RAW, "declare_variant"),
    *_clause("init use destroy", _RAW, "interop"),
    *_clause("novariants nocontext", _EXPRESSION, "dispatch"),
    *_clause("unified_address unified_shared_memory reverse_offload dynamic_allocators self_maps",
             _NONE, "requires"),
    *_clause("atomic_default_mem_order", _KEYWORD, "requires",
             keywords="seq_cst acq_rel acquire release relaxed"),
    *_clause("no_openmp no_openmp_routines no_openmp_constructs no_parallelism", _NONE, _ASSUME),
    *_clause("holds", _EXPRESSION, _ASSUME),
    *_clause("absent contains", _RAW, _ASSUME),
    *_clause("at", _KEYWORD, "error", keywords="compilation execution"),
    *_clause("severity", _KEYWORD, "error", keywords="fatal warning"),
    *_clause("message", _EXPRESSION, "error"),
    # #pragma tile alone
    *_clause("stages", _EXPRESSION, "pragma_tile"),
    *_clause("precision", _KEYWORD, "pragma_tile", keywords="tf32"),
    *_clause("autotune", _RAW, "pragma_tile", optional=True),
]
# fmt: on
