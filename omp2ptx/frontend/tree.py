"""The typed tree: C with every name resolved and every conversion written out.

An lvalue stands for its value wherever a value is wanted. Nodes are never changed once built and
may be shared, so a pass that needs a variable to mean another object wraps the code in `Bind`.
`printer` prints the tree.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from omp2ptx.frontend.source import Location
from omp2ptx.frontend.types import UNSIGNED, Field, Type
from omp2ptx.frontend.types import Function as FunctionType

# ---- Symbols ----


class Storage(Enum):
    AUTOMATIC = auto()
    STATIC = auto()
    THREAD_LOCAL = auto()
    TEAM = auto()  # one for each team, in shared memory


@dataclass(eq=False)
class Variable:
    name: str
    type: Type
    at: Location | None = None
    storage: Storage = Storage.AUTOMATIC
    external: bool = False  # has external linkage
    file_scope: bool = False
    defined: bool = True  # false for `extern` alone
    weak: bool = False
    aligned: int = 0
    initializer: Callable[[], Initializer] | None = None  # of a static; read on demand
    host_value: str | None = None  # for a hidden variable, C text that gives its value
    value: int | float | complex | None = None  # of a constant whose value is known

    @property
    def alignment(self) -> int:
        return max(self.aligned, self.type.alignment)


@dataclass(eq=False)
class Definition:
    parameters: list[Variable]
    body: Stmt


@dataclass(eq=False)
class Function:
    name: str
    type: FunctionType
    at: Location | None = None
    external: bool = False
    attributes: set[str] = field(default_factory=set)  # "inline" if that is all it ever says
    label: str | None = None  # from `asm("label")`
    definition: Callable[[], Definition] | None = None  # read on demand


# Every device function receives the OpenMP context of its caller in this hidden parameter.
CONTEXT = Variable("__omp2ptx_context", UNSIGNED)


@dataclass(eq=False)
class Node:
    at: Location | None = field(default=None, kw_only=True)


# ---- Expressions ----


@dataclass(eq=False)
class Expr(Node):
    type: Type


@dataclass(eq=False)
class Constant(Expr):
    value: int | float | complex


@dataclass(eq=False)
class String(Expr):
    data: bytes  # with its terminator


@dataclass(eq=False)
class Name(Expr):
    variable: Variable


@dataclass(eq=False)
class FunctionName(Expr):
    function: Function


@dataclass(eq=False)
class Deref(Expr):
    pointer: Expr


@dataclass(eq=False)
class Member(Expr):
    base: Expr
    field: Field


@dataclass(eq=False)
class Part(Expr):
    """The real or imaginary part of a complex value."""

    base: Expr
    imaginary: bool


@dataclass(eq=False)
class AddressOf(Expr):
    """`&operand`; also an array or function that decays to a pointer."""

    operand: Expr


@dataclass(eq=False)
class Convert(Expr):
    operand: Expr
    spelling: str | None = None  # the type as a cast wrote it
    excess: bool = False  # `operand` is 16-bit arithmetic done in float; a conversion sees through


@dataclass(eq=False)
class Unary(Expr):
    op: str  # "-" or "~", which is also the complex conjugate
    operand: Expr


@dataclass(eq=False)
class Binary(Expr):
    """Arithmetic in the node's type. A shift's count, or a real operand beside a complex one,
    has its own type."""

    op: str
    left: Expr
    right: Expr


@dataclass(eq=False)
class Compare(Expr):
    op: str
    left: Expr
    right: Expr


@dataclass(eq=False)
class Logical(Expr):
    op: str  # "&&" or "||"
    left: Expr
    right: Expr


@dataclass(eq=False)
class Offset(Expr):
    """`pointer + index`, where the index is a long."""

    pointer: Expr
    index: Expr


@dataclass(eq=False)
class Conditional(Expr):
    condition: Expr
    then: Expr
    otherwise: Expr


@dataclass(eq=False)
class Assign(Expr):
    target: Expr
    value: Expr


@dataclass(eq=False)
class Update(Expr):
    """`target op= operand`, `++` or `--`. The arithmetic is done in the type `common`."""

    op: str
    target: Expr
    operand: Expr
    common: Type
    postfix: bool = False


@dataclass(eq=False)
class Atomic(Expr):
    """Atomically sets `old` to `*pointer` and `*pointer` to `new`, which may read `old` and must
    have no effects. Its value is that of `old`."""

    pointer: Expr
    old: Variable
    new: Expr
    order: str  # "relaxed", "acquire", "release", "acq_rel" or "seq_cst"


@dataclass(eq=False)
class Call(Expr):
    callee: Expr  # a FunctionName, or a pointer to a function
    arguments: list[Expr]


@dataclass(eq=False)
class Primitive(Expr):
    """An operation that code generation knows by name."""

    name: str
    arguments: list[Expr]


@dataclass(eq=False)
class Sequence(Expr):
    """Statements, then a value: the comma operator, a statement expression, a compound literal."""

    statements: list[Stmt]
    value: Expr | None
    spelling: str | None = None  # as the source wrote it


# ---- Statements ----


@dataclass(eq=False)
class Stmt(Node):
    pass


@dataclass(eq=False)
class InitEntry(Node):
    offset: int
    value: Expr
    bitfield: Field | None = None  # then `offset` is that of the struct which holds it


@dataclass(eq=False)
class Initializer(Node):
    """Stores, in order, into an object that is otherwise zero."""

    entries: list[InitEntry]


@dataclass(eq=False)
class Declare(Stmt):
    variable: Variable
    initializer: Initializer | None = None


@dataclass(eq=False)
class Evaluate(Stmt):
    expression: Expr


@dataclass(eq=False)
class Block(Stmt):
    items: list[Stmt]


@dataclass(eq=False)
class If(Stmt):
    condition: Expr
    then: Stmt
    otherwise: Stmt | None = None


@dataclass(eq=False)
class Loop(Stmt):
    """`for`, `while`, or `do` if the test does not come first."""

    init: list[Stmt]
    condition: Expr | None
    step: Expr | None
    body: Stmt
    test_first: bool = True
    unroll: int | None = None  # a factor; 0 asks for all of it


@dataclass(eq=False)
class Case(Stmt):
    low: int | None  # None for `default`
    high: int | None


@dataclass(eq=False)
class Switch(Stmt):
    value: Expr
    body: Stmt


@dataclass(eq=False)
class Target:
    """What a label names."""

    name: str


@dataclass(eq=False)
class Label(Stmt):
    target: Target


@dataclass(eq=False)
class Goto(Stmt):
    target: Target


@dataclass(eq=False)
class Break(Stmt):
    pass


@dataclass(eq=False)
class Continue(Stmt):
    pass


@dataclass(eq=False)
class Return(Stmt):
    value: Expr | None


@dataclass(eq=False)
class Bind(Stmt):
    """In `body`, `variable` is the object at `address`. No jump enters the body."""

    variable: Variable
    address: Expr
    body: Stmt


@dataclass(eq=False)
class HostText(Stmt):
    """Host code, known only by its extent in the preprocessed text."""

    start: int
    end: int


# ---- Directives ----


@dataclass(eq=False)
class Section(Node):
    """`[lower:length:stride]` of an array or pointer of type `of`; a subscript has length 1."""

    of: Type
    lower: Expr
    length: Expr | None  # None only where the size is not known, as in `p[:]`
    stride: Expr | None = None


@dataclass(eq=False)
class Item(Node):
    """A list item of a clause: an lvalue, then any sections of it."""

    base: Expr
    sections: list[Section]
    text: str

    @property
    def variable(self) -> Variable | None:
        """The variable, if the item is one or a section of one."""
        return self.base.variable if isinstance(self.base, Name) else None


@dataclass(eq=False)
class Iterator(Node):
    variable: Variable
    begin: Expr
    end: Expr
    step: Expr


@dataclass(eq=False)
class Reducer(Node):
    """How to reduce one type: `combine` folds `incoming` into `result`, and `initialize` gives
    `private` its first value, maybe from `original`."""

    operator: str
    result: Variable
    incoming: Variable
    combine: Stmt
    private: Variable
    original: Variable
    initialize: Stmt


@dataclass(eq=False)
class Clause(Node):
    name: str
    modifiers: frozenset[str] = frozenset()
    keyword: str | None = None
    values: list[Expr] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    iterators: list[Iterator] = field(default_factory=list)
    reducers: list[Reducer] = field(default_factory=list)  # one for each item
    text: str = ""


@dataclass(eq=False)
class Construct(Stmt):
    """A directive and its statement. A combined directive has several leaves."""

    leaves: tuple[str, ...]
    clauses: list[Clause]
    body: Stmt | None
    label: str | None = None  # the name of a critical section

    def clause(self, name: str) -> Clause | None:
        return next((clause for clause in self.clauses if clause.name == name), None)

    def value(self, name: str) -> Expr | None:
        clause = self.clause(name)
        return clause.values[0] if clause and clause.values else None

    def keyword(self, name: str) -> str | None:
        clause = self.clause(name)
        return clause.keyword if clause else None

    def variables(self, *names: str) -> list[Variable]:
        """The variables that these clauses list."""
        items = (item for c in self.clauses if c.name in names for item in c.items)
        return list(dict.fromkeys(item.variable for item in items if item.variable))
