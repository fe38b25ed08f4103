"""Writes the host's version of a file: its own text, with our directives replaced."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from omp2ptx.diagnostics import CompileError, Diagnostic, warning
from omp2ptx.frontend import clauses, host, tree, types
from omp2ptx.frontend.directives import UNROLL_PRAGMA, Directive
from omp2ptx.frontend.host import HostDirective
from omp2ptx.frontend.lexer import split_at
from omp2ptx.frontend.printer import Printer, quote
from omp2ptx.frontend.scope import Checker
from omp2ptx.offload import transformations
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.model import Region
from omp2ptx.offload.shim import constructs, fallback
from omp2ptx.offload.shim.constructs import ConstructWriter
from omp2ptx.offload.shim.lists import ListWriter
from omp2ptx.resources import RUNTIME_SOURCES

# These change nothing about what the host computes.
_HINTS = (
    UNROLL_PRAGMA,
    "unroll",
    "assume",
    "nothing",
    "declare mapper",
    "end metadirective",
    "groupprivate",
)
_WAITING_AT_END = ("taskgroup", "single", "for", "sections")
_Edit = tuple[int, int, str]


@dataclass(frozen=True)
class Splicer:
    code: DeviceCode
    regions: dict[HostDirective, Region]
    warnings: list[Diagnostic]
    names: dict[tree.Variable, str] = field(default_factory=dict)  # by `use_device_addr`
    uses: dict[int, tree.Variable] = field(default_factory=dict)  # where those stand

    def file(self, directives: list[HostDirective]) -> str:
        text = self.code.unit.source.text
        headers = (
            RUNTIME_SOURCES / "include" / "omp2ptx_abi.h",
            Path(__file__).with_name("support.h"),
        )
        prelude = "".join(
            re.sub(r"(?m)^#.*$|(?s:/\*.*?\*/)", "", header.read_text()) for header in headers
        )
        prelude = re.sub(r"\n\s*\n", "\n", prelude)
        first_line = text.index("\n") + 1 if text.startswith("#") else 0  # names the main file
        opening = f'{text[:first_line]}# 1 "<omp2ptx>" 3\n{prelude}{self._marker(first_line)}'
        return (
            opening
            + self._range(first_line, len(text), directives, self._file_edits())
            + self._registration()
        )

    def _marker(self, offset: int) -> str:
        return self.code.unit.source.marker_text(offset)

    def _range(
        self, start: int, end: int, directives: list[HostDirective], more: list[_Edit] | None = None
    ) -> str:
        text = self.code.unit.source.text
        edits = [
            (d.statement.start, d.statement.end, self._directive(d) + self._marker(d.statement.end))
            for d in directives
            if start <= d.statement.start < end
        ]
        edits += [
            (at, at + len(v.name), self.names[v])
            for at, v in self.uses.items()
            if start <= at < end and v in self.names
        ]
        pieces = []
        for first, last, replacement in sorted(
            edits + (more or []), key=lambda edit: (edit[0], -edit[1])
        ):
            if first >= start:
                pieces += [text[start:first], replacement]
                start = last
        return "".join([*pieces, text[start:end]])

    def _body(self, node: HostDirective, more: list[_Edit] | None = None) -> str:
        statement = node.statement
        return self._marker(statement.body_start) + self._range(
            statement.body_start, statement.end, node.children, more
        )

    def _pragma(self, node: HostDirective, text: str) -> str:
        return f"{self._marker(node.at.offset)}#pragma omp {text}\n"

    # ---- Directives in functions ----

    def _directive(self, node: HostDirective) -> str:
        directive = node.directive
        if node.choices:
            return self._metadirective(node)
        if directive is None or directive.name in _HINTS:
            if directive and directive.name != UNROLL_PRAGMA:
                directive.clauses  # noqa: B018 (reading them checks them)
            return self._body(node)
        if node in self.regions:
            return self._region(node, directive)
        if rule := _RULES.get(directive.name):
            return rule(self, node, directive)
        if directive.name in ("interop", "declare variant", "requires") or directive.name.endswith(
            ("declare target", "assumes")
        ):
            raise CompileError(
                f"'{directive.spelling}' is not supported inside a function", directive.at
            )
        return self._passed_on(node, directive)

    def _passed_on(self, node: HostDirective, directive: Directive) -> str:
        in_region = any(leaf in host.REGIONS for leaf in node.around)
        if in_region and directive.name == "allocate":
            return ""
        rest = directive.text_of(directive.rest)
        argument = f"({directive.text_of(directive.argument)})" if directive.argument else ""
        pragma = self._pragma(
            node,
            fallback.inner_pragma(directive) if in_region else f"{directive.name}{argument} {rest}",
        )
        text = pragma + self._body(node)
        if in_region or "parallel" in node.around or node.around[-1:] == ("sections",):
            return text
        # Outside a parallel region, the runtime holds the `nowait` regions that these wait for.
        if directive.name == "barrier":
            return f"__omp2ptx_taskwait();{text}"
        if directive.name in _WAITING_AT_END and not re.search(r"\bnowait\b", rest):
            return f"{{{text}\n__omp2ptx_taskwait(); }}"
        return text

    def _metadirective(self, node: HostDirective) -> str:
        *conditional, (_, last) = node.choices
        if not conditional:
            text = self._directive(last)
            alone = (
                last.directive
                and node.statement.body is not None
                and last.directive.applies_to.name == "NOTHING"
            )
            return f"{{ {text} }}" if alone else text
        assert node.directive
        text = "{ "
        for choice, variant in conditional:
            tests = [
                f"({node.directive.text_of(tokens)})" for tokens in choice.conditions
            ] + choice.host_conditions
            text += f"if ({' && '.join(tests)}) {{ {self._directive(variant)}\n}} else "
        return f"{text}{{ {self._directive(last)}\n}} }}"

    def _region(self, node: HostDirective, directive: Directive) -> str:
        assert node.construct
        region = self.regions[node]
        pragmas = (
            fallback.region_pragmas(directive, node.construct, region, set(self.names))
            if directive.leaves[0] == "target"
            else []
        )
        on_host = "".join(self._pragma(node, text) for text in pragmas) + self._body(node) + "\n"
        return ConstructWriter(node, node.construct, self.names).region(region, on_host)

    def _stand_alone(self, node: HostDirective, directive: Directive) -> str:
        assert node.construct
        return ConstructWriter(node, node.construct, self.names).stand_alone() + self._body(node)

    def _data(self, node: HostDirective, directive: Directive) -> str:
        assert node.construct
        opening, closing, replaced = ConstructWriter(node, node.construct, self.names).data()
        inner = replace(self, names=self.names | replaced, uses=self.uses | node.address_uses)
        return f"{opening}{inner._body(node)}\n{closing}"

    def _task(self, node: HostDirective, directive: Directive) -> str:
        """Waits first for the `nowait` regions in the runtime's graph that it depends on."""
        if any(leaf in host.REGIONS for leaf in node.around):
            return self._passed_on(node, directive)
        if node.construct is None:
            text = self._passed_on(node, directive)
            return f"__omp2ptx_taskwait();{text}" if directive.name == "taskwait" else text
        listed = ListWriter("&__omp2ptx_list", directive.name, self.names).dependences(
            node.construct
        )
        wait = f"if (__omp2ptx_wait_if_linked) {{ struct omp2ptx_list __omp2ptx_list = {{0}}; {listed} __omp2ptx_wait_if_linked(&__omp2ptx_list); }}"
        depends = constructs.host_dependences(node.construct, waits=directive.name == "taskwait")
        others = [
            c.text
            for c in directive.clauses
            if c.name != "depend" and (c.name, directive.name) != ("nowait", "taskwait")
        ]
        if depends is None:  # on all memory: it runs alone
            wait += self._pragma(node, "taskwait")
            others = [text for text in others if not re.match(r"if\b", text)] + ["if(0)"] * (
                directive.name == "task"
            )
        return f"{{ {wait}{self._pragma(node, ' '.join([directive.name, depends or '', *others]))}{self._body(node)}\n}}"

    def _scope(self, node: HostDirective, directive: Directive) -> str:
        """Older host compilers lack `firstprivate` here, so the copies are made by hand."""
        names = [
            directive.text_of(tokens)
            for c in directive.clauses
            if c.name == "firstprivate"
            for tokens in c.arguments
        ]
        saved = "".join(f"void *__omp2ptx_{name} = (void *)&{name}; " for name in names)
        copies = "".join(
            f"__typeof__({name}) {name}; __builtin_memcpy((void *)&{name}, __omp2ptx_{name}, sizeof {name}); "
            for name in names
        )
        return f"{self._pragma(node, fallback.inner_pragma(directive))}{{ {saved}{{ {copies}{self._body(node)}\n}} }}"

    def _transformed(self, node: HostDirective, directive: Directive) -> str:
        assert node.construct
        inner = (
            [child for child in node.children if child.statement.start == node.statement.body.start]
            if isinstance(node.statement.body, type(node.statement))
            else []
        )
        if inner:
            raise CompileError(
                "a loop transformation of another one is not supported", directive.at
            )

        def body(text: tree.HostText) -> str:
            return (
                self._marker(text.start) + self._range(text.start, text.end, node.children) + "\n"
            )

        return Printer(self.names, body).statement(transformations.apply(node.construct))

    def _error(self, node: HostDirective, directive: Directive) -> str:
        assert node.construct
        fatal, message = report_error_directive(node.construct, self.warnings)
        if message is None:
            return ""
        call = "fail" if fatal else "warn"
        return f"{{ {constructs.site(node, '__omp2ptx_site')}__omp2ptx_{call}(&__omp2ptx_site, {message}); }}"

    def _dispatch(self, node: HostDirective, directive: Directive) -> str:
        """The call goes through a conditional on the variant; adjusted arguments are translated."""
        assert node.construct
        assert node.dispatch
        construct, variant, base = node.construct, node.dispatch.variant, node.dispatch.base
        show = Printer(self.names).expression
        device = construct.value("device")
        wait = (
            "__omp2ptx_taskwait();" + self._pragma(node, "taskwait")
            if construct.clause("depend")
            else ""
        )
        if variant is None:
            return f"{{ {wait}{self._body(node)}\n}}"
        refusals = (
            " || ".join(
                show(v) for v in (construct.value("novariants"), construct.value("nocontext")) if v
            )
            or "0"
        )
        start = node.dispatch.name_start
        edits = [
            (start, start + len(base.name), f"(__omp2ptx_plain ? {base.name} : {variant.name})")
        ]
        adjusted = {
            token.value
            for clause in variant.directive.clauses
            if clause.name == "adjust_args" and clause.arguments[0][0].value == "need_device_ptr"
            for token in clause.arguments[0][2:]
        }
        known = {variable.name for variable in construct.variables("is_device_ptr")}
        tokens = self.code.unit.lexer.tokens(start, node.statement.end)[2:-2]
        for name, argument in zip(
            self.code.unit.parameter_names(base), split_at(",", tokens), strict=False
        ):
            text = directive.text_of(argument)
            if name in adjusted and text not in known:
                translated = f"__omp2ptx_translate(__omp2ptx_plain ? -1 : __omp2ptx_select(&__omp2ptx_site, 1, 0, 0), {text})"
                edits.append((argument[0].offset, argument[-1].end, translated))
        choose = f"__omp2ptx_set_default_device({show(device)}); " if device else ""
        return (
            f"{{ {constructs.site(node, '__omp2ptx_site')}int __omp2ptx_plain = {refusals}, __omp2ptx_saved = __omp2ptx_default_device(); "
            f"{wait}{choose}{self._body(node, edits)}\n__omp2ptx_set_default_device(__omp2ptx_saved); }}"
        )

    # ---- File scope ----

    def _file_edits(self) -> list[_Edit]:
        unit = self.code.unit
        found, text = unit.directives, unit.source.text
        edits = [(chunk.start, chunk.end, "") for chunk in found.removed]
        for directive in found.others:
            if directive.name == "error":
                report_error_directive(clauses.check(Checker(unit), directive), self.warnings)
        for chunk, variants in found.variant_bases.items():
            pragmas = "".join(self._variant_pragma(variant) for variant in variants)
            edits.append((chunk.start, chunk.start, pragmas + self._marker(chunk.start)))
        for chunk, variant in found.variant_bodies.items():
            base = variant.name.rpartition("__variant")[0]
            if not host.is_for_host(unit, variant):
                edits.append((chunk.start, chunk.end, self._marker(chunk.end)))
                continue
            name = next(
                t
                for t in unit.lexer.tokens(chunk.start, chunk.body_start or chunk.end)
                if t.value == base
            )
            storage = "" if re.search(r"\bstatic\b", text[chunk.start : name.offset]) else "static "
            head = re.sub(r"\bextern\b", "", text[chunk.start : name.offset])
            edits.append((chunk.start, name.end, storage + head + variant.name))
            earlier = any(other.start < chunk.start for other in unit.chunks_declaring(base))
            declaration = (
                f"{'' if earlier else 'static ' * (not storage)}__typeof__({variant.name}) {base};"
            )
            prototype = (
                head.replace("static", "").replace("inline", "")
                + text[name.offset : chunk.body_start]
                + ";"
            )
            edits.append(
                (
                    chunk.end,
                    chunk.end,
                    f" {declaration}{self._variant_pragma(variant)}{prototype}{self._marker(chunk.end)}",
                )
            )
        return edits

    def _variant_pragma(self, variant: host.selectors.Variant) -> str:
        """The host compiler picks among variants itself, but for those of `dispatch`."""
        words = [token.value for token in variant.selector]
        if "dispatch" in words or not host.is_for_host(self.code.unit, variant):
            return ""
        sets: dict[str, list[str]] = {}
        for tokens in split_at(",", variant.selector):
            if tokens[0].value == "construct":  # the rest is known to match
                sets.setdefault("construct", []).append(
                    " ".join(token.value for token in tokens[3:-1])
                )
        selector = (
            f"construct={{{', '.join(sets['construct'])}}}" if sets else "user={condition(1)}"
        )
        return f"\n#pragma omp declare variant({variant.name}) match({selector})\n"

    def _registration(self) -> str:
        code = self.code
        if code.is_empty and not code.unit.directives.requirements:
            return "\n"
        entries = [
            f"{{(void *)&{v.name}, sizeof {v.name}, {quote(g.symbol)}, {quote(v.name)}, {'OMP2PTX_GLOBAL_LINK' if g.by_reference else 0}}}"
            for v, g in code.globals.items()
            if (v.defined or g.by_reference) and not g.is_local and types.is_complete(v.type)
        ]
        entries += [
            f"{{(void *){f.name}, 0, {quote(holder)}, {quote(f.name)}, OMP2PTX_GLOBAL_INDIRECT}}"
            for f, holder in code.indirect_functions.items()
        ]
        requirements = "OMP2PTX_REQUIRES_UNIFIED_MEMORY" if code.unified_memory else "0"
        return (
            '\n# 1 "<omp2ptx>" 3\n'
            f"static const struct omp2ptx_global __omp2ptx_globals[] = {{{', '.join(entries) or '{0}'}}};\n"
            "static const struct omp2ptx_unit __omp2ptx_unit = {sizeof __omp2ptx_unit, OMP2PTX_ABI_VERSION, "
            f"{quote(code.unit.source.path)}, {requirements}, {len(entries)}, __omp2ptx_globals}};\n"
            "__attribute__((constructor(101))) static void __omp2ptx_start(void) { __omp2ptx_register(&__omp2ptx_unit); }\n"
        )


def report_error_directive(
    construct: tree.Construct, warnings: list[Diagnostic]
) -> tuple[bool, str | None]:
    """Acts on an `error` directive that applies now; else returns its severity and message."""
    when, severity, message = (
        construct.clause("at"),
        construct.clause("severity"),
        construct.value("message"),
    )
    fatal = not severity or severity.keyword == "fatal"
    if when and when.keyword == "execution":
        return fatal, Printer().expression(message) if message else quote(
            "an 'error' directive was reached"
        )
    literal = message.operand if isinstance(message, tree.AddressOf) else None
    text = (
        literal.data[:-1].decode(errors="replace")
        if isinstance(literal, tree.String)
        else "'error' directive"
    )
    if fatal:
        raise CompileError(text, construct.at)
    assert construct.at
    warnings.append(warning("omp-error", text, construct.at))
    return fatal, None


_RULES: dict[str, Callable[[Splicer, HostDirective, Directive], str]] = {
    **dict.fromkeys(
        ("target enter data", "target exit data", "target update"), Splicer._stand_alone
    ),
    **dict.fromkeys(("task", "taskwait"), Splicer._task),
    **dict.fromkeys(host.LOOP_TRANSFORMATIONS, Splicer._transformed),
    "target data": Splicer._data,
    "scope": Splicer._scope,
    "error": Splicer._error,
    "dispatch": Splicer._dispatch,
}
