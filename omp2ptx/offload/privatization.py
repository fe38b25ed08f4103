"""The private copies that a construct's data-sharing clauses ask for."""

from __future__ import annotations

from omp2ptx.frontend import clauses, operators, tree, types
from omp2ptx.frontend.operators import address_of
from omp2ptx.offload import reductions
from omp2ptx.offload.context import Context, bound, store
from omp2ptx.offload.leaves import ACROSS_TEAMS


def copy_object(target: tree.Variable | tree.Expr, source: tree.Variable | tree.Expr) -> tree.Stmt:
    """Assignment, for arrays too."""
    to, origin = operators.lvalue(target), operators.lvalue(source)
    if not isinstance(to.type, types.Array):
        return store(to, origin)
    arguments = [address_of(to), address_of(origin), operators.size_of(to.type)]
    return tree.Evaluate(tree.Primitive(types.VOID, f"copy {to.type.alignment}", arguments))


def locked(context: Context, lock: tree.Expr, body: tree.Stmt) -> tree.Stmt:
    return tree.Block(
        [context.do("__omp2ptx_lock", lock), body, context.do("__omp2ptx_unlock", lock)]
    )


class Privates:
    """`before` makes the copies and `around` puts them in force; outside it a name means the
    original. `in_order` says that one thread runs every iteration."""

    def __init__(self, context: Context, construct: tree.Construct, in_order: bool = False) -> None:
        self.outer = context
        self.construct = construct
        self.before: list[tree.Stmt] = []
        self.copies: dict[tree.Variable, tree.Variable] = {}
        self.bindings: dict[tree.Variable, tree.Expr] = {}
        self.kept = construct.variables("lastprivate", "linear")
        initialized = construct.variables("firstprivate", "linear") + self.kept * in_order
        for variable in construct.variables("private", "firstprivate", "lastprivate", "linear"):
            operators.size_of(variable.type, construct.at)
            copy = tree.Variable(
                variable.name, types.unqualified(variable.type), aligned=self._alignment(variable)
            )
            self.copies[variable], self.bindings[variable] = copy, address_of(copy)
            self.before += [tree.Declare(copy)] + (
                [copy_object(copy, variable)] if variable in initialized else []
            )
        for clause in (clause for clause in construct.clauses if clause.name == "uses_allocators"):
            for item, handle in zip(clause.items, clause.values, strict=True):
                assert item.variable
                copy = operators.temporary(self.before, item.text, handle, item.variable.type)
                self.bindings[item.variable] = address_of(copy)
        self.partials: dict[reductions.Reduction, tree.Expr] = {}
        self.reads_originals = any(variable in initialized for variable in self.kept)

    def add_reductions(self, name: str = "reduction") -> None:
        for reduction in reductions.listed(self.construct, name):
            self.add_partial(reduction, reduction.new_copy(self.before))

    def add_partial(self, reduction: reductions.Reduction, copy: tree.Expr) -> None:
        self.partials[reduction] = copy
        self.before.append(reduction.initialize(copy))
        self.bindings[reduction.variable] = reduction.stand_in(copy, self.before)

    @property
    def context(self) -> Context:
        return self.outer.binding(self.bindings, private=True)

    def around(self, body: tree.Stmt) -> tree.Stmt:
        # Each address is that of a copy, so the order of binding does not matter.
        return bound(self.bindings, body)

    def copy_out(self) -> list[tree.Stmt]:
        """For the thread that ran the last iteration."""
        return [copy_object(variable, self.copies[variable]) for variable in self.kept]

    def combine_alone(self) -> tree.Stmt:
        """Folds this thread's partial results into the originals."""
        combining = tree.Block([r.combine(r.original(), copy) for r, copy in self.partials.items()])
        contended = any(
            c.name == "in_reduction" or ACROSS_TEAMS in c.modifiers for c in self.construct.clauses
        )
        lock = self.outer.call("__omp2ptx_lock_for", 0)
        return locked(self.outer, lock, combining) if contended and self.partials else combining

    def combine_in_team(self) -> list[tree.Stmt]:
        """For every thread of the team. It ends with a barrier, if there is anything to combine."""
        if not self.partials:
            return []
        # The first barrier lets every thread read the originals before they change.
        barrier = self.outer.do("__omp2ptx_synchronize")
        folding = reductions.across_threads(self.outer, self.partials, self.combine_alone())
        return [barrier, folding, barrier]

    def _alignment(self, variable: tree.Variable) -> int:
        asked = (
            clauses.positive_constant(clause.values[0], "align")
            for clause in self.construct.clauses
            if clause.name == "allocate"
            and clause.values
            and any(i.variable is variable for i in clause.items)
        )
        return max(variable.aligned, *asked, 0)
