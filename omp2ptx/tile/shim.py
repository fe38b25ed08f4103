"""The host's part of a tile nest: describe it to the runtime, and launch a schedule that fits."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from omp2ptx.families import EVERY_FAMILY
from omp2ptx.frontend import operators, tree
from omp2ptx.frontend.printer import Printer, quote
from omp2ptx.frontend.traversal import walk
from omp2ptx.frontend.types import LONG, Integer
from omp2ptx.offload import items
from omp2ptx.offload.shim.constructs import ConstructWriter
from omp2ptx.tile import tuning
from omp2ptx.tile.nest import Access, Array, Home
from omp2ptx.tile.parallelism import Check, Fact
from omp2ptx.tile.pieces import Piece
from omp2ptx.tile.polynomials import ZERO, Index, Parameter, Polynomial, Role
from omp2ptx.tile.reading import MAX_LOOPS
from omp2ptx.tile.subject import SURVEY, Schedule, Subject

_TABLES = ("arrays", "accesses", "checks", "numbers", "ranges")  # of a `struct omp2ptx_nest`
_LONG_TABLE = 128

_Entry = tuple[str, int, int, int, Piece, list[str]]  # text, array, size, position, piece, flags


@dataclass
class Dispatcher:
    subject: Subject
    schedules: list[Schedule]  # the first that fits runs, and the last fits always

    def __call__(self, writer: ConstructWriter) -> str:
        members = "".join(
            f"__auto_type {variable.host_value} = {writer.show(value)}; "
            for variable, value in self.subject.members.items()
        )
        checks = [*self.subject.parallelism.checks]
        if any(Fact.DISJOINT in schedule.facts for schedule in self.schedules):
            checks.append(Check(Fact.DISJOINT, None, (), range(len(self.subject.nest.accesses))))
        survey = _Description(self.subject, writer).text(checks)
        if writer.only_lists:
            return members + survey
        *conditional, last = self.schedules
        choice = "".join(
            f"if ({_fits(schedule, writer)}) {{ {self._launch(schedule, writer)}}} else "
            for schedule in conditional
        )
        return members + survey + choice + writer.on_device(last.region) + self._epilogue(writer)

    def _launch(self, schedule: Schedule, writer: ConstructWriter) -> str:
        before = tuning.declaration(self.subject, schedule, writer) if schedule.labels else ""
        before += schedule.product(writer) if schedule.product else ""
        return before + writer.on_device(schedule.region)

    def _epilogue(self, writer: ConstructWriter) -> str:
        epilogue = self.subject.final_counters
        declared = (node.variable for node in walk(epilogue) if isinstance(node, tree.Declare))
        names = {variable: f"__omp2ptx_local{number}" for number, variable in enumerate(declared)}
        return _ControlPrinter(writer.names | names).statement(epilogue)


class _ControlPrinter(Printer):
    """Prints the loops that work out the last values of a nest's counters."""

    def expression(self, node: tree.Expr) -> str:
        if isinstance(node, tree.Sequence):
            node = tree.Sequence(node.type, node.statements, node.value)
        return super().expression(node)

    def statement(self, node: tree.Stmt) -> str:
        if isinstance(node, tree.Loop) and node.init:  # C89 has no declaration in a `for`
            return self.statement(tree.Block([*node.init, replace(node, init=[])]))
        if isinstance(node, tree.Declare) and node.variable.type.qualifiers:
            return super().statement(node).replace("const ", "")
        return super().statement(node)


def _fits(schedule: Schedule, writer: ConstructWriter) -> str:
    facts = f"({SURVEY}.facts & {schedule.facts.value}) == {schedule.facts.value}"
    family = [f"(__omp2ptx_family(&{writer.name}) & {schedule.families.value})"]
    own = dict.fromkeys(map(writer.show, schedule.conditions))
    return " && ".join([facts, *family * (schedule.families != EVERY_FAMILY), *own])


@dataclass
class _Description:
    """A `struct omp2ptx_nest`, and the call that surveys it."""

    subject: Subject
    writer: ConstructWriter
    parameters: dict[Parameter, str] = field(default_factory=dict)
    numbers: list[str] = field(default_factory=list)
    accesses: list[str] = field(default_factory=list)

    def text(self, checks: list[Check]) -> str:
        nest, axes = self.subject.nest, self.subject.parallelism.axes
        self._list_accesses(checks)
        for number, axis in enumerate(axes):
            cases = (case for loop in nest.loops_of(axis) for case in loop.domain or ())
            for case in dict.fromkeys(cases):
                self._add(axis.name, number, ["RANGE"], 1, 0, Piece(case, Polynomial.of(axis)))
        for doubt in nest.doubts:
            unsure = (a.array for a in doubt.unsure if a.array and not self._is_safe(a))
            lacking = next(map(nest.arrays.index, unsure), len(nest.arrays))
            for case in doubt.cases:
                self._add(doubt.reason, lacking, ["ANYWHERE"], 1, 0, Piece(case, ZERO))
        tables = {
            "arrays": ("struct omp2ptx_array", [self._array(array) for array in nest.arrays]),
            "accesses": ("static const struct omp2ptx_access", self.accesses),
            "checks": (
                "static const struct omp2ptx_check",
                [self._check(check) for check in checks],
            ),
            "ranges": ("struct omp2ptx_range", ["{0, 0}"] * len(axes)),
        }
        waits = any(
            clause.name in ("nowait", "depend") for clause in self.subject.construct.clauses
        )
        flags = _flags("NEST", ["WAITS"] * waits + ["READS_GLOBALS"] * nest.reads_globals)
        counts = f"{len(nest.arrays)}, {len(self.accesses)}, {len(checks)}"
        return (
            "".join(
                f"const long {name} = {self.writer.show(p.expression)}; "
                for p, name in self.parameters.items()
            )
            + "".join(
                f"{type_} {SURVEY}_{name}[] = {{{', '.join(rows) or '0'}}}; "
                for name, (type_, rows) in tables.items()
            )
            + self._number_table()
            + f"struct omp2ptx_nest {SURVEY} = {{sizeof {SURVEY}, {flags}, {counts}, "
            + ", ".join(f"{SURVEY}_{name}" for name in _TABLES)
            + f"}}; __omp2ptx_survey(&{self.writer.name}, &{SURVEY}); "
        )

    def _is_safe(self, access: Access) -> bool:
        """Whether its array is on the device wherever the access goes."""
        array = access.array
        assert array
        return array.home is not Home.DERIVED or (self._is_whole(array) and access.offsets != ())

    def _is_whole(self, array: Array) -> bool:
        own = (access for access in self.subject.nest.accesses if access.array is array)
        return array.is_declared and not all(a.is_derivable and a.is_certain for a in own)

    def _number_table(self) -> str:
        """A host compiler takes quadratic time over a long initialiser that is not constant. So a
        long table is filled from its distinct values, by a loop."""
        table, count = f"{SURVEY}_numbers", len(self.numbers)
        if count <= _LONG_TABLE:
            return f"const long {table}[] = {{{', '.join(self.numbers) or '0'}}}; "
        places = {value: str(place) for place, value in enumerate(dict.fromkeys(self.numbers))}
        values, picks, at = (f"{SURVEY}_{name}" for name in ("values", "picks", "at"))
        return (
            f"const long {values}[] = {{{', '.join(places)}}}; "
            f"static const int {picks}[] = {{{', '.join(map(places.__getitem__, self.numbers))}}}; "
            f"long {table}[{count}], {at}; "
            f"for ({at} = 0; {at} < {count}; {at}++) {table}[{at}] = {values}[{picks}[{at}]]; "
        )

    def _list_accesses(self, checks: list[Check]) -> None:
        """Accesses that are alike, and that the same checks cover, are listed once."""
        nest = self.subject.nest
        alike: dict[tuple[object, ...], _Entry] = {}
        for access in nest.shared_accesses:
            if access.array is None:
                continue
            covering = tuple(access.position in check.positions for check in checks)
            for piece in access.offsets if access.offsets is not None else (Piece((), ZERO),):
                certain = [row for row in piece.constraints if not _is_data(row)]
                flags = ["READ"] * access.reads + ["WRITE"] * access.writes
                flags += ["UNCERTAIN"] * (len(certain) < len(piece.constraints))
                flags += ["ANYWHERE"] * (access.offsets is None)
                piece = Piece(tuple(certain), piece.value)
                entry: _Entry = (
                    access.text,
                    nest.arrays.index(access.array),
                    access.size,
                    access.position,
                    piece,
                    [],
                )
                known = alike.setdefault(
                    (access.array, piece, access.size, covering, access.offsets is None), entry
                )[-1]
                known += [flag for flag in flags if flag not in known]
        for text, array, size, position, piece, flags in alike.values():
            self._add(text, array, flags, size, position, piece)

    def _add(
        self, text: str, array: int, flags: list[str], size: int, position: int, piece: Piece
    ) -> None:
        rows = [row for row in piece.constraints if not _is_data(row)]
        indices = Piece(tuple(rows), piece.value).indices
        loops = ", ".join(str(self._loop_number(index)) for index in indices) or "0"
        where = f"{len(self.numbers)}, {len(rows)}, {len(indices)}"
        what = f"{quote(text)}, {array}, {_flags('ACCESS', flags)}, {size}, {position}"
        self.accesses.append(f"\n{{{what}, {where}, {{{loops}}}}}")
        for row in (piece.value, *rows):
            start = row.without(indices)
            self.numbers.append(self._value(start) if row is piece.value else self._limit(start))
            self.numbers += (self._value(row.factor(index)) for index in indices)

    def _limit(self, value: Polynomial) -> str:
        """The constant of a constraint. That of `i >= least` overflows if `least` is LONG_MIN, so
        it stops at the end of a long's range."""
        text = self._value(value)
        if value.constant is not None:
            return self._value(Polynomial.of(max(-LONG.maximum, min(LONG.maximum, value.constant))))
        kinds = {s.expression.type for s in value.symbols if isinstance(s, Parameter)}
        is_linear = all(
            len(monomial) < 2 and abs(factor) < 2 for monomial, factor in value.terms if monomial
        )
        fits = all(isinstance(kind, Integer) and kind.maximum <= LONG.maximum for kind in kinds)
        if not (is_linear and value.is_wide and fits):
            return text
        rough, most = self._value(value, ".0"), f"{LONG.maximum}l"
        return f"({rough} > 9e18 ? {most} : {rough} < -9e18 ? -{most} : (long)({text}))"

    def _value(self, value: Polynomial, suffix: str = "ul") -> str:
        terms = []
        for monomial, factor in value.terms:
            names = [
                self.parameters.setdefault(symbol, f"__omp2ptx_parameter{len(self.parameters)}")
                for symbol in monomial
                if isinstance(symbol, Parameter)
            ]
            terms.append(
                " * ".join([f"{factor}{suffix}", *names])
            )  # unsigned, as unused ones may overflow
        return " + ".join(terms) or "0"

    def _loop_number(self, index: Index) -> int:
        if index.role is Role.LOOP:
            return self.subject.nest.indices.index(index)
        return MAX_LOOPS + (index.role is Role.WRAP)

    def _check(self, check: Check) -> str:
        same = sum(1 << self._loop_number(index) for index in check.same)
        loop = self._loop_number(check.index) if check.index else "OMP2PTX_BETWEEN_ARRAYS"
        positions = check.positions
        return f"{{{check.fact.value}, {same}ul, {loop}, {positions.start}, {positions.stop}}}"

    def _array(self, array: Array) -> str:
        variable, show = array.variable, self.writer.show
        begin, size = array.base, "0"
        if array.section:
            begin, size = (
                operators.address_of(items.first_element(array.section)),
                show(items.byte_count(array.section)),
            )
        elif array.is_declared:
            size = f"sizeof({show(variable)})"
        own = [access for access in self.subject.nest.accesses if access.array is array]
        is_whole = self._is_whole(array)
        flags = {Home.DERIVED: ["DERIVE"] + ["WHOLE"] * is_whole, Home.DEVICE: ["ON_DEVICE"]}.get(
            array.home, []
        )
        alignment = max(access.node.type.alignment for access in own)
        return (
            f"{{{quote(array.name)}, (void *){show(array.base)}, (void *){show(begin)}, {size}, "
            f"{alignment if array.is_pointee else variable.alignment}, {_flags('ARRAY', flags)}}}"
        )


def _is_data(row: Polynomial) -> bool:
    return any(index.role is Role.DATA for index in row.indices)


def _flags(prefix: str, names: list[str]) -> str:
    return " | ".join(f"OMP2PTX_{prefix}_{name}" for name in names) or "0"
