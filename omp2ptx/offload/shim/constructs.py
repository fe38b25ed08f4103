"""The C text that runs a region or a data directive through the runtime."""

from __future__ import annotations

import re
from dataclasses import dataclass

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.host import HostDirective
from omp2ptx.frontend.printer import Printer, quote
from omp2ptx.offload import captures, items
from omp2ptx.offload.model import Capture, Mapping, Passing, Region, Variant
from omp2ptx.offload.shim.lists import ListWriter

_KINDS = {
    "target data": "DATA",
    "target enter data": "ENTER_DATA",
    "target exit data": "EXIT_DATA",
    "target update": "UPDATE",
}


def site(host: HostDirective, name: str) -> str:
    at = host.at
    return f"static const struct omp2ptx_site {name} = {{{quote(at.file)}, {quote(host.function)}, {at.line}}}; "


def host_dependences(construct: tree.Construct, waits: bool) -> str | None:
    """The `depend` clauses as every host compiler takes them; None if they name all memory."""
    clauses = [clause for clause in construct.clauses if clause.name == "depend"]
    if any("all memory" in clause.modifiers for clause in clauses):
        return None
    sets = r"\b(mutex)?inoutset(?=\s*:)" if waits else r"\binoutset(?=\s*:)"
    return " ".join(re.sub(sets, "inout", clause.text, count=1) for clause in clauses)


@dataclass
class ConstructWriter:
    """`names` holds the text of variables that `use_device_addr` has replaced."""

    host: HostDirective
    construct: tree.Construct
    names: dict[tree.Variable, str]

    def __post_init__(self) -> None:
        self.directive = (
            self.construct.leaves[0] if self.construct.leaves[0] in _KINDS else "target"
        )
        self.name = f"__omp2ptx_construct{self.host.statement.start}"

    def show(self, node: operators.Operand) -> str:
        return Printer(self.names).expression(operators.lvalue(node))

    def pragma(self, text: str) -> str:
        marker = self.host.at.source.marker_text(self.host.at.offset)
        return f"{marker}#pragma omp {text}{marker}"

    def region(self, region: Region, fallback: str) -> str:
        values = "".join(
            Printer(self.names).statement(declaration) for declaration in region.host_values
        )
        device = f"{{ {values}{self._maps(region.mappings, region.captures)}{self._launch(region)}{self._run()} }}"
        text = f"{{ {self._opening(region.mappings)} if ({self.name}.device >= 0) {device} else {{ {self._run_now()}{fallback} }} }}"
        if reductions := [
            clause.text for clause in self.construct.clauses if clause.name == "in_reduction"
        ]:
            return self.pragma(f"task if(0) default(shared) {' '.join(reductions)}") + text
        return text

    def stand_alone(self) -> str:
        mappings = captures.explicit_mappings(self.construct)
        if not mappings:
            wanted = "'to' or 'from'" if self.directive == "target update" else "'map'"
            raise CompileError(f"'{self.directive}' needs a {wanted} clause", self.construct.at)
        device = f"{{ {self._maps(mappings, [])}{self._run()} }}"
        return f"{{ {self._opening(mappings)} if ({self.name}.device >= 0) {device} else {{ {self._run_now()} }} }}"

    def data(self) -> tuple[str, str, dict[tree.Variable, str]]:
        """The text before and after the statement, and the variables to replace in it."""
        construct = self.construct
        if not any(clause.name.startswith(("map", "use_device")) for clause in construct.clauses):
            raise CompileError(
                "'target data' needs a 'map' or 'use_device_ptr' or 'use_device_addr' clause",
                construct.at,
            )
        mappings = captures.explicit_mappings(construct)
        mappings += captures.pointer_storage(mappings, through_pointers_only=True)
        opening = f"{{ {self._opening(mappings)} if ({self.name}.device >= 0) {{ {self._maps(mappings, [])} }} {self._run_now()}"
        translated, shadows, replaced = "", "", {}
        for clause in construct.clauses:
            for item in clause.items if clause.name.startswith("use_device") else ():
                variable, anchor = items.named_variable(item), items.anchor(item)
                if variable is None or variable is not item.variable:
                    raise CompileError(
                        f"'{clause.name}' takes variables, or sections of them", item.at
                    )
                is_pointer = isinstance(variable.type, types.Pointer)
                if clause.name == "use_device_ptr" and not isinstance(
                    variable.type, types.Pointer | types.Array
                ):
                    raise CompileError(f"'{item.text}' is not a pointer", item.at)
                by_value = clause.name == "use_device_ptr" or anchor.pointer is not None
                address = self.show(
                    operators.value(variable) if by_value else operators.address_of(variable)
                )
                local = f"{self.name}_{variable.name}"
                translated += (
                    f"__typeof__({address} + 0) {local} = __omp2ptx_translate({self.name}.device, {address}); "
                    if not is_pointer
                    else ""
                )
                translated += (
                    f"__typeof__({address}) {local} = __omp2ptx_translate({self.name}.device, {address}); "
                    if is_pointer
                    else ""
                )
                if by_value:
                    shadows += f"__typeof__({local}) {variable.name} = {local}; "
                else:
                    replaced[variable] = f"(*{local})"
        return (
            f"{opening}{{ {translated}{{ {shadows}",
            f" }} }} __omp2ptx_end_data(&{self.name}); }}",
            replaced,
        )

    def _opening(self, mappings: list[Mapping]) -> str:
        """Declares the construct, and chooses its device."""
        name, construct = self.name, self.construct
        conditions = [
            c.values[0]
            for c in construct.clauses
            if c.name == "if" and c.modifiers <= {construct.leaves[0], "target"}
        ]
        for clause in construct.clauses:
            if (
                clause.name == "if"
                and self.directive != "target"
                and clause.modifiers - {self.directive}
            ):
                raise CompileError(f"'{min(clause.modifiers)}' is not this directive", clause.at)
        condition = " && ".join(self.show(value) for value in conditions) or "1"
        device = construct.value("device")
        room = len(mappings) + 1
        return (
            site(self.host, f"{name}_site")
            + f"struct omp2ptx_map {name}_maps[{room}]; struct omp2ptx_construct {name} = {{0}}; "
            f"{name}.size = sizeof {name}; {name}.kind = OMP2PTX_{_KINDS.get(self.directive, 'TARGET')}; "
            f"{name}.site = &{name}_site; {name}.maps.items = {name}_maps; {name}.maps.capacity = {room}; "
            f"{name}.device = __omp2ptx_select(&{name}_site, !!({condition}), {int(bool(device))}, {self.show(device or 0)}); "
            + ListWriter(f"&{name}.dependences", self.directive, self.names).dependences(construct)
        )

    def _maps(self, mappings: list[Mapping], passed: list[Capture]) -> str:
        writer = ListWriter(f"&{self.name}.maps", self.directive, self.names, self.host.mappers)
        needed = {capture.mapping for capture in passed}
        return "".join(
            f"unsigned {self.name}_map{index} = {self.name}.maps.count; " * (mapping in needed)
            + writer.mapping(mapping)
            for index, mapping in enumerate(mappings)
        )

    def _run_now(self) -> str:
        """Host tasks that the construct depends on are the host runtime's to wait for."""
        clauses = host_dependences(self.construct, waits=True)
        return (
            "" if clauses == "" else self.pragma(f"taskwait {clauses or ''}")
        ) + f"__omp2ptx_run(&{self.name}); "

    def _run(self) -> str:
        nowait, clauses = (
            self.construct.clause("nowait"),
            host_dependences(self.construct, waits=False),
        )
        if nowait is None or clauses is None or self.construct.clause("in_reduction"):
            return self._run_now()
        task = (
            self.pragma(f"task firstprivate(__omp2ptx_task) {clauses}")
            + "__omp2ptx_finish(__omp2ptx_task);"
        )
        deferred = f"{{ void *__omp2ptx_task = __omp2ptx_defer(&{self.name}); if (__omp2ptx_task) {{ {task} }} }}"
        return (
            f"if ({self.show(nowait.values[0])}) {deferred} else {{ {self._run_now()} }}"
            if nowait.values
            else deferred
        )

    def _launch(self, region: Region) -> str:
        name, launch = self.name, region.launch
        before, arguments = "", []
        for index, capture in enumerate(region.captures):
            variable, size = capture.variable, "0"
            text = self.show(variable)
            before += _size_check(variable, text)
            if capture.passing is Passing.VALUE:
                copy = f"{name}_value{index}"
                before += f"__typeof__({text}) {copy} = {text}; "
                address, size = f"&{copy}", f"sizeof {copy}"
            else:
                address = f"&{text}" if capture.by_address else text
                size = f"sizeof({text})" if capture.passing is Passing.COPY else size
            item = f"{name}_map{region.mappings.index(capture.mapping)}" if capture.mapping else "0"
            flags = "OMP2PTX_ARG_WRITTEN" if capture.written else "0"
            arguments.append(
                f"{{{quote(variable.name)}, (void *){address}, {size}, OMP2PTX_ARG_{capture.passing.name}, {flags}, {item}}}"
            )
        trips = [self.show(count) if count else "-1" for count in launch.trips] + ["1"] * (
            3 - len(launch.trips)
        )
        numbers = (
            launch.num_teams,
            launch.thread_limit,
            launch.num_threads,
            launch.scratch_per_team,
            launch.scratch_per_thread,
        )
        return (
            f"{before}static struct omp2ptx_variant {name}_variants[] = {{{', '.join(map(_variant, launch.variants))}}}; "
            f"struct omp2ptx_argument {name}_arguments[] = {{{', '.join(arguments) or '{0}'}}}; "
            f"struct omp2ptx_launch {name}_launch = {{sizeof {name}_launch, {len(launch.variants)}, {name}_variants, "
            f"{len(arguments)}, {name}_arguments, {{{', '.join(trips)}}}, {', '.join(self.show(n or 0) for n in numbers)}}}; "
            f"{name}.launch = &{name}_launch; "
        )


def _variant(variant: Variant) -> str:
    guards = " | ".join(f"OMP2PTX_GUARD_{guard}" for guard in variant.guards) or "0"
    batch = ", ".join(map(str, variant.per_thread))
    shape = (
        f"OMP2PTX_SHAPE_{variant.shape.name}, {variant.threads}, {{{batch}}}, {variant.dimensions}"
    )
    return f"{{sizeof(struct omp2ptx_variant), {guards}, {quote(variant.symbol)}, {shape}}}"


def _size_check(variable: tree.Variable, text: str) -> str:
    """Has the host compiler confirm our layout of what the variable holds or points to."""
    type_ = variable.type
    while isinstance(type_, types.Array | types.Pointer):
        type_, text = (
            type_.element if isinstance(type_, types.Array) else type_.target,
            f"(*{text})",
        )
    if variable.host_value or not isinstance(type_, types.Record | types.Arithmetic):
        return ""
    if isinstance(type_, types.Record) and type_.definition.known is None:
        return ""
    message = quote(f"omp2ptx and the host compiler disagree on the size of '{type_}'")
    return f"_Static_assert(sizeof({text}) == {type_.size}, {message}); "
