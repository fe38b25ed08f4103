"""The C text that runs a region or a data directive through the runtime."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.host import HostDirective
from omp2ptx.frontend.printer import Printer, quote
from omp2ptx.frontend.source import Location
from omp2ptx.offload import items
from omp2ptx.offload.mappings import explicit, storage_beside_members
from omp2ptx.offload.model import Capture, Mapping, Passing, Region, Variant
from omp2ptx.offload.shim import dependences, externs
from omp2ptx.offload.shim.maps import MapWriter

_KINDS = {
    "target data": "DATA",
    "target enter data": "ENTER_DATA",
    "target exit data": "EXIT_DATA",
    "target update": "UPDATE",
}
_HOST_WITH_MAPS = -2  # OMP2PTX_HOST_WITH_MAPS


def site(host: HostDirective, name: str) -> str:
    fields = f"{quote(host.at.file)}, {quote(host.function)}, {host.at.line}"
    return f"static const struct omp2ptx_site {name} = {{{fields}}};\n"


@dataclass
class ConstructWriter:
    """`names` holds the text of variables that `use_device_addr` has replaced."""

    host: HostDirective
    construct: tree.Construct
    names: dict[tree.Variable, str]
    only_lists: bool = False  # a dispatcher is to survey its nest, and launch nothing

    def __post_init__(self) -> None:
        first = self.construct.leaves[0]
        self.directive = first if first in _KINDS else "target"
        self.name = f"__omp2ptx_{self.host.statement.start}"

    def show(self, node: operators.Operand) -> str:
        return Printer(self.names).expression(operators.lvalue(node))

    def pragma(self, text: str) -> str:
        return f"\n#pragma omp {text}\n"

    def on_device(self, region: Region) -> str:
        values = "".join(map(Printer(self.names).statement, region.host_values))
        maps = self._maps(region.mappings, region.captures)
        return f"{{ {values}{maps}{self._launch(region)}{self._run()}}}\n"

    def in_turn(self, whole: Region, parts: list[Region]) -> str:
        """Runs each part as a construct of its own, while this one holds their data."""
        name, values = self.name, "".join(map(Printer(self.names).statement, whole.host_values))
        text = f"{values}{self._maps(whole.mappings, [])}{name}.kind = OMP2PTX_DATA; "
        text += f"{self._run_now()}int {name}_device = {name}.device;\n"
        for part in parts:
            own = self._declaration(part.mappings, f"{name}_device") + self._dispatched(part)
            text += f"if ({name}_device >= 0) {{ {own}{name}_device = {name}.device; }}\n"
        return f"{{ {text}__omp2ptx_end_data(&{name}); }}\n"

    def _dispatched(self, region: Region) -> str:
        return region.dispatcher(self) if region.dispatcher else self.on_device(region)

    def region(self, region: Region, fallback: str) -> str:
        on_device = self._dispatched(region)
        text = self._placed(f"{{ {self._opening(region.mappings)}{self._if_device(on_device)}")
        on_host = self._placed(self._for_python(region) + self._run_now())
        text += f"else {{ {on_host}{fallback} }} }}"
        if declared := "".join(externs.declarations(self.host, region, on_device)):
            text = f"{self._placed('{ ' + declared)}{text}}}"
        reductions = [c.text for c in self.construct.clauses if c.name == "in_reduction"]
        task = self.pragma(f"task if(0) default(shared) {' '.join(reductions)}")
        return self._placed(task) + text if reductions else text

    def stand_alone(self) -> str:
        mappings = explicit(self.construct)
        if not mappings:
            wanted = "'to' or 'from'" if self.directive == "target update" else "'map'"
            raise CompileError(f"'{self.directive}' needs a {wanted} clause", self.construct.at)
        if self.directive != "target update":
            mappings += storage_beside_members(mappings)
        on_device = self._if_device(self._maps(mappings, []) + self._run())
        on_host = self._for_python() + self._run_now()
        return self._placed(f"{{ {self._opening(mappings)}{on_device}else {{ {on_host}}} }}")

    def data(self) -> tuple[str, str, dict[tree.Variable, str]]:
        """The text before and after the statement, and the variables to replace in it."""
        construct, name = self.construct, self.name
        if not any(clause.name.startswith(("map", "use_device")) for clause in construct.clauses):
            message = "'target data' needs a 'map', 'use_device_ptr' or 'use_device_addr' clause"
            raise CompileError(message, construct.at)
        mappings = explicit(construct)
        mappings += storage_beside_members(mappings)
        text = f"{{ {self._opening(mappings)}{self._if_device(self._maps(mappings, []))}"
        text += f"{self._for_python()}{self._run_now()}struct omp2ptx_construct *{name}_open "
        text += f"__attribute__((cleanup(__omp2ptx_leave_data))) = &{name};\n"
        shadows, replaced = "", {}
        for clause in construct.clauses:
            for item in clause.items if clause.name.startswith("use_device") else ():
                variable, by_value = _device_address_item(clause, item)
                form = operators.value if by_value else operators.address_of
                address, local = self.show(form(variable)), f"{name}_{variable.name}"
                text += f"__auto_type {local} = {address}; "
                text += f"{local} = __omp2ptx_translate({name}.device, (const void *){local});\n"
                if by_value:
                    shadows += f"__auto_type {variable.name} = {local}; "
                else:
                    replaced[variable] = f"(*{local})"
        return self._placed(f"{text}{{ {shadows}"), "} }", replaced

    def _placed(self, text: str) -> str:
        """Puts each line at the directive, for the host compiler's errors and for debuggers."""
        marker = self.host.at.source.marker_text(self.host.at.offset)
        return "".join(marker + line for line in text.splitlines() if line) + "\n"

    def _if_device(self, text: str) -> str:
        return f"if ({self.name}.device >= 0) {{\n{text}}}\n"

    def _for_python(self, region: Region | None = None) -> str:
        """Lists the sections on the host too, if a call from Python wants to check them."""
        if not self.host.at.source.may_be_loaded:
            return ""
        text = self._maps(explicit(self.construct), [])
        if region and region.dispatcher:
            text += region.dispatcher(replace(self, only_lists=True))
        return f"if ({self.name}.device == {_HOST_WITH_MAPS}) {{\n{text}}}\n"

    def _opening(self, mappings: list[Mapping]) -> str:
        """Declares the construct, and chooses its device."""
        name, construct = self.name, self.construct
        conditions = []
        for clause in (clause for clause in construct.clauses if clause.name == "if"):
            if clause.modifiers <= {self.directive}:
                conditions.append(self.show(clause.values[0]))
            elif self.directive != "target":
                raise CompileError(f"'{min(clause.modifiers)}' is not this directive", clause.at)
        device = construct.value("device")
        choice = (
            f"!!({' && '.join(conditions) or 1}), {int(bool(device))}, {self.show(device or 0)}"
        )
        listed = dependences.listing(Printer(self.names), construct, f"&{name}.dependences")
        declaration = self._declaration(mappings, f"__omp2ptx_select(&{name}_site, {choice})")
        return f"{site(self.host, f'{name}_site')}{declaration}{listed}\n"

    def _declaration(self, mappings: list[Mapping], device: str) -> str:
        name, room = self.name, len(mappings) + 1
        return f"""struct omp2ptx_map {name}_maps[{room}];
struct omp2ptx_construct {name} = {{
    sizeof {name}, OMP2PTX_{_KINDS.get(self.directive, "TARGET")}, &{name}_site,
    {device}, {{{name}_maps, 0, {room}}}}};
"""

    def _maps(self, mappings: list[Mapping], passed: list[Capture]) -> str:
        is_update, grouped = self.directive == "target update", self.directive == "target"
        writer = MapWriter(f"&{self.name}.maps", is_update, self.names, self.host.mappers, grouped)
        needed = {capture.mapping for capture in passed}
        text = ""
        for index, mapping in enumerate(mappings):
            if mapping in needed:
                text += f"unsigned {self.name}_map{index} = {self.name}.maps.count; "
            text += writer.mapping(mapping) + "\n"
        return text

    def _run_now(self) -> str:
        """Host tasks that the construct depends on are the host runtime's to wait for."""
        clauses = dependences.host_clauses(self.construct, waits=True)
        wait = "" if clauses == "" else self.pragma(f"taskwait {clauses or ''}")
        return f"{wait}__omp2ptx_run(&{self.name});\n"

    def _run(self) -> str:
        nowait = self.construct.clause("nowait")
        clauses = dependences.host_clauses(self.construct, waits=False)
        if nowait is None or clauses is None or self.construct.clause("in_reduction"):
            return self._run_now()
        task = self.pragma(f"task firstprivate(__omp2ptx_task) {clauses}")
        return f"""if ({self.show(nowait.values[0] if nowait.values else 1)}) {{
    void *__omp2ptx_task = __omp2ptx_defer(&{self.name});
    if (__omp2ptx_task) {{{task}__omp2ptx_finish(__omp2ptx_task); }}
}} else {{ {self._run_now()}}}
"""

    def _launch(self, region: Region) -> str:
        name, launch = self.name, region.launch
        before, arguments = "", []
        for index, capture in enumerate(region.captures):
            text = self.show(capture.variable)
            before += _size_check(capture.variable, text, self.host.at)
            if capture.passing is Passing.VALUE:
                before += f"__typeof__({text}) {name}_value{index} = {text};\n"
                text = f"{name}_value{index}"
            arguments.append(self._argument(region, capture, text))
        trips = [self.show(count) if count else "-1" for count in launch.trips]
        limits = (launch.num_teams, launch.thread_limit, launch.num_threads)
        scratch = (launch.scratch_per_team, launch.scratch_per_thread)
        tables = (launch.tuning, launch.product)
        variants = ", ".join(map(variant_text, launch.variants))
        return f"""{before}
static struct omp2ptx_variant {name}_variants[] = {{{variants}}};
struct omp2ptx_argument {name}_arguments[] = {{{", ".join(arguments) or "{0}"}}};
struct omp2ptx_launch {name}_launch = {{
    sizeof {name}_launch, {len(launch.variants)}, {name}_variants,
    {len(arguments)}, {name}_arguments, {{{", ".join([*trips, "1", "1", "1"][:3])}}},
    {", ".join(self.show(number or 0) for number in (*limits, *scratch, *tables))}}};
{name}.launch = &{name}_launch;
"""

    def _argument(self, region: Region, capture: Capture, text: str) -> str:
        is_copied = capture.passing in (Passing.VALUE, Passing.COPY)
        mapping, added = capture.mapping, self.show(capture.added_item or 0)
        flags = ["WRITTEN"] * capture.written + ["ALIGNED"] * capture.aligned
        fields = (
            quote(capture.variable.name),
            f"(void *){'&' if is_copied or capture.by_address else ''}{text}",
            f"sizeof({text})" if is_copied else "0",
            f"OMP2PTX_ARG_{capture.passing.name}",
            " | ".join(f"OMP2PTX_ARG_{flag}" for flag in flags) or "0",
            f"{self.name}_map{region.mappings.index(mapping)}" if mapping else added,
        )
        return f"{{{', '.join(fields)}}}"


def _device_address_item(clause: tree.Clause, item: tree.Item) -> tuple[tree.Variable, bool]:
    """The variable, and whether it is its value that is translated rather than its address."""
    if item.variable is None:
        raise CompileError(f"'{clause.name}' takes variables, or sections of them", item.at)
    if clause.name == "use_device_addr":
        return item.variable, items.anchor(item).pointer is not None
    if not isinstance(item.variable.type, types.Pointer | types.Array):
        raise CompileError(f"'{item.text}' is not a pointer", item.at)
    return item.variable, True


def variant_text(variant: Variant) -> str:
    guards = " | ".join(f"OMP2PTX_GUARD_{guard}" for guard in variant.guards) or "0"
    batch = ", ".join(map(str, variant.per_thread))
    shape = f"OMP2PTX_SHAPE_{variant.shape.name}, {variant.threads}, {{{batch}}}"
    size = "sizeof(struct omp2ptx_variant)"
    rest = f"{variant.dimensions}, {variant.shared_bytes}, 0, {variant.block_cost}"
    return f"{{{size}, {guards}, {quote(variant.symbol)}, {shape}, {rest}}}"


def _size_check(variable: tree.Variable, text: str, at: Location) -> str:
    """Has the host compiler confirm our layout of what the variable holds or points to."""
    type_ = variable.type
    while isinstance(type_, types.Array | types.Pointer):
        type_ = type_.element if isinstance(type_, types.Array) else type_.target
        text = f"(*{text})"
    if variable.host_value or not isinstance(type_, types.Record | types.Arithmetic):
        return ""
    if isinstance(type_, types.Record):
        tag = type_.definition.tag
        later = re.compile(rf"\b(struct|union)\s+{re.escape(tag or '')}\s*{{")
        if type_.definition.known is None or (tag and later.search(at.source.text, at.offset)):
            return ""
    message = quote(f"omp2ptx and the host compiler disagree on the size of '{type_}'")
    return f"_Static_assert(sizeof({text}) == {type_.size}, {message});\n"
