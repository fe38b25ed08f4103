"""The host's text for each directive in a function: offload directives, and those that a host
compiler may lack or that must also wait for device work."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import host, tree
from omp2ptx.frontend.directives import LOOP_TRANSFORMATIONS, UNROLL_PRAGMA, Applies, Directive
from omp2ptx.frontend.host import HostDirective
from omp2ptx.frontend.lexer import split_at
from omp2ptx.frontend.printer import Printer, quote
from omp2ptx.frontend.traversal import constructs_in
from omp2ptx.offload import advice, transformations
from omp2ptx.offload.shim import (
    atomic_variables,
    constructs,
    dependences,
    fallback,
    nests,
    reduced_rows,
    scopes,
    splice,
    tasks,
)
from omp2ptx.offload.shim.constructs import ConstructWriter

# These change nothing about what the host computes, or have acted already.
_DROPPED = (
    *("unroll", "assume", "nothing", "end metadirective"),
    *("declare mapper", "declare target", "groupprivate", "allocate"),
)
_WAITING_AT_END = frozenset(("taskgroup", "taskloop", "single", "for", "sections", "scope"))
_WAIT = "__omp2ptx_wait_if_linked ? __omp2ptx_wait_if_linked(0) : (void)0;"


def write(out: splice.Splicer, node: HostDirective) -> str:
    directive = node.directive
    if node.choices:
        return _metadirective(out, node)
    if directive is None or directive.name == UNROLL_PRAGMA:
        return out.body(node)
    if directive.name in _DROPPED:
        directive.check_clauses()
        return out.body(node)
    if node in out.regions:
        return _region(out, node, directive)
    if re.match(r"requires|(begin |end )?(assumes|declare (variant|target))", directive.name):
        raise CompileError(f"'{directive.spelling}' must stand at file scope", directive.at)
    text = _RULES.get(directive.name, _passed_on)(out, node, directive)
    if out.region and _is_teams(node):
        return text
    typed = on_device(out, node)
    if typed and not _has_clang(out):
        text = tasks.in_a_team(typed, text)
    return reduced_rows.with_lengths(node, typed, text)


def on_device(out: splice.Splicer, node: HostDirective) -> tree.Construct | None:
    """The directive with its types, if a device may run it."""
    if node in out.regions or not node.directive:
        return node.construct
    return _typed(out.region or _device_body(out, node.function), node.directive)


def _has_clang(out: splice.Splicer) -> bool:
    return "__clang__" in out.code.unit.source.macros


def _is_teams(node: HostDirective) -> bool:
    """Nothing may stand between `target` and such a directive."""
    return bool(node.directive and node.directive.leaves[0] == "teams")


def _passed_on(out: splice.Splicer, node: HostDirective, directive: Directive) -> str:
    root = out.region or _device_body(out, node.function)
    typed = _typed(root, directive)
    if nests.is_needless(root, typed):
        return ";"
    sharing = nests.plan(out.code.unit, root, typed, node.statement.end)
    body = out.editing([splice.Edit(*each) for each in sharing.edits]).body(node)
    if not out.region:
        text = out.pragma(node, fallback.function_pragma(directive, sharing)) + body
        return _with_wait(node, directive, text)
    closest = node.around[-1]
    sharing.ending = _shared(out, directive) + sharing.ending
    text = out.pragma(node, fallback.inner_pragma(directive, typed, out.region, closest, sharing))
    if fallback.needs_a_team(directive, closest):
        return f"{out.pragma(node, 'parallel num_threads(1)')}{{{text}{body}}}"
    return text + body


def _shared(out: splice.Splicer, directive: Directive) -> str:
    if not out.region:
        return ""
    region = next(found for node, found in out.regions.items() if node.construct is out.region)
    return tasks.shared_clause(out.region, region, _typed(out.region, directive))


def _typed(root: tree.Stmt, directive: Directive) -> tree.Construct | None:
    return next((each for each in constructs_in(root) if each.at == directive.at), None)


def _device_body(out: splice.Splicer, name: str) -> tree.Stmt:
    """Of a function that regions may call. The host compiler has the others to itself."""
    function = out.code.unit.find(name) if out.code.may_run(name) else None
    with suppress(CompileError):  # reported if the device does need it
        if isinstance(function, tree.Function) and function.definition:
            return function.definition().body
    return tree.Block([])


def _with_wait(node: HostDirective, directive: Directive, text: str) -> str:
    """Outside a parallel region, the runtime holds the `nowait` regions that these wait for."""
    if {"parallel", "target"} & {*node.around, *directive.leaves}:
        return text
    if directive.name in ("barrier", "taskwait"):
        return _WAIT + text
    waits = all(token.value not in ("nowait", "nogroup") for token in directive.rest)
    if waits and _WAITING_AT_END.intersection(directive.leaves):
        return f"{{{text}{_WAIT} }}"
    return text


def _metadirective(out: splice.Splicer, node: HostDirective) -> str:
    *conditional, (_, last) = node.choices
    stands_alone = last.directive and last.directive.applies_to is Applies.NOTHING
    if not conditional and not (stands_alone and node.statement.body):
        return write(out, last)
    assert node.directive
    text = ""
    for choice, variant in conditional:
        tests = [f"({node.directive.text_of(tokens)})" for tokens in choice.conditions]
        text += (
            f"if ({' && '.join(tests + choice.host_conditions)}) {{{write(out, variant)}}} else "
        )
    return f"{{ {text}{{{write(out, last)}}} }}"


def _region(out: splice.Splicer, node: HostDirective, directive: Directive) -> str:
    assert node.construct
    region, statement = out.regions[node], node.statement
    is_target = directive.leaves[0] == "target"
    sharing = nests.plan(out.code.unit, node.construct, node.construct, statement.end)
    detour = atomic_variables.plan(node.construct, region, out.code.unit.source.text)
    others = {*detour.variables, *node.externs}
    direct = [] if _has_clang(out) else atomic_variables.direct(node.construct, region, others)
    replaced = {*out.names, *detour.variables, *direct}
    body = out.code.unit.source.text[statement.body_start : statement.end]
    pragmas = fallback.region_pragmas(directive, node.construct, region, replaced, sharing, body)
    pragmas[0] += "".join(f" has_device_addr({variable.name})" for variable in direct)
    calls = fallback.hidden_calls(out.code.unit, statement.body_start, statement.end)
    edits = [splice.Edit(*each) for each in (*calls, *sharing.edits, *detour.edits)]
    inside = replace(out.editing(edits), region=node.construct)
    on_host = "".join(out.pragma(node, text) for text in pragmas if is_target) + inside.body(node)
    on_host = atomic_variables.with_copies(region, direct, on_host)
    for each in (node, *filter(_is_teams, host.flatten(node.children))):
        on_host = reduced_rows.with_lengths(each, on_device(inside, each), on_host)
    on_host = f"{{ {detour.declarations}{on_host}}}" if detour.variables else on_host
    for variable in () if is_target else node.construct.variables("private"):
        on_host = f"{{ __typeof__({variable.name}) {variable.name};{on_host}}}"
    for clause in (c for c in node.construct.clauses if c.name == "uses_allocators"):
        for item, handle in zip(clause.items, clause.values, strict=True):
            made = f"omp_allocator_handle_t {item.text} = {Printer(out.names).expression(handle)};"
            on_host = f"{{ {made}{on_host}omp_destroy_allocator({item.text}); }}"
    return ConstructWriter(node, node.construct, out.names).region(region, on_host)


def _stand_alone(out: splice.Splicer, node: HostDirective, directive: Directive) -> str:
    assert node.construct
    return ConstructWriter(node, node.construct, out.names).stand_alone() + out.body(node)


def _data(out: splice.Splicer, node: HostDirective, directive: Directive) -> str:
    """Its data stays until the `nowait` regions inside it have finished."""
    assert node.construct
    opening, closing, replaced = ConstructWriter(node, node.construct, out.names).data()
    edits = [
        splice.Edit(offset, offset + len(variable.name), replaced[variable])
        for offset, variable in node.address_uses.items()
        if variable in replaced
    ]
    body = replace(out.editing(edits), names=out.names | replaced).body(node)
    inner = (child.construct for child in host.flatten(node.children))
    if any(construct and construct.clause("nowait") for construct in inner):
        body = out.pragma(node, "taskgroup") + f"{{{body}}}"
    return opening + body + closing


def _wait_for_dependences(out: splice.Splicer, node: HostDirective) -> str:
    """Waits for the `nowait` regions in the runtime's graph that a host construct depends on."""
    assert node.construct
    listed = dependences.listing(Printer(out.names), node.construct, "&__omp2ptx_list")
    return (
        "if (__omp2ptx_wait_if_linked) { struct omp2ptx_list __omp2ptx_list = {0}; "
        f"{listed} __omp2ptx_wait_if_linked(&__omp2ptx_list); }}"
    )


def _task(out: splice.Splicer, node: HostDirective, directive: Directive) -> str:
    if node.construct is None:
        return _passed_on(out, node, directive)
    is_task = directive.name == "task"
    before = "" if out.region else _wait_for_dependences(out, node)
    depends = dependences.host_clauses(node.construct, waits=not is_task)
    dropped = {"depend", "allocate", *([] if is_task else ["nowait"])}
    if depends is None:  # on all memory, so it runs alone
        before += out.pragma(node, "taskwait")
        depends, dropped = "if(0)" * is_task, dropped | {"if"}
    others = [clause.text for clause in directive.clauses if clause.name not in dropped]
    pragma = out.pragma(node, " ".join([directive.name, depends, *others, _shared(out, directive)]))
    return f"{{ {before}{pragma}{out.body(node)}}}"


def _scope(out: splice.Splicer, node: HostDirective, directive: Directive) -> str:
    copies = scopes.plan(directive, on_device(out, node))
    pragma = out.pragma(node, " ".join(["scope", *copies.clauses]))
    return _with_wait(node, directive, copies.around(pragma, out.body(node)))


def _transformed(out: splice.Splicer, node: HostDirective, directive: Directive) -> str:
    assert node.construct

    def body(text: tree.HostText) -> str:
        return f"{out.marker(text.start)}{out.range(text.start, text.end, node.children)}\n"

    return Printer(out.names, body).statement(transformations.apply(node.construct))


def _error(out: splice.Splicer, node: HostDirective, directive: Directive) -> str:
    construct = node.construct
    assert construct
    out.warnings.extend(advice.for_error(construct))
    if construct.keyword("at") != "execution":
        return ""
    message = construct.value("message")
    text = Printer(out.names).expression(message) if message else quote(advice.ERROR_REACHED)
    report = "__omp2ptx_warn" if construct.keyword("severity") == "warning" else "__omp2ptx_fail"
    return f"{{ {constructs.site(node, '__omp2ptx_site')}{report}(&__omp2ptx_site, {text}); }}"


def _interop(out: splice.Splicer, node: HostDirective, directive: Directive) -> str:
    """No foreign runtime is offered, which OpenMP reports by leaving the object as none."""
    objects = [
        directive.text_of(split_at(":", clause.arguments[0])[-1])
        for clause in directive.clauses
        if clause.name in ("init", "destroy")
    ]
    cleared = "".join(f"({name}) = omp_interop_none; " for name in objects)
    return f"{{ {_WAIT}{out.pragma(node, 'taskwait')}{cleared}}}"


def _dispatch(out: splice.Splicer, node: HostDirective, directive: Directive) -> str:
    """The call chooses the variant unless a clause forbids it, and translates what it asks for."""
    construct, call = node.construct, node.dispatch
    assert construct
    assert call
    wait = _WAIT + out.pragma(node, "taskwait") if construct.clause("depend") else ""
    if call.variant is None:
        return f"{{ {wait}{out.body(node)}}}"
    unit, base, start = out.code.unit, call.base, call.name_start
    callee = f"(__omp2ptx_plain ? {base.name} : {call.variant.name})"
    edits = [splice.Edit(start, start + len(base.name), callee)]
    adjusted = {
        token.value
        for clause in call.variant.directive.clauses
        if clause.name == "adjust_args" and clause.arguments[0][0].value == "need_device_ptr"
        for token in clause.arguments[0][2:]
    }
    on_device = {variable.name for variable in construct.variables("is_device_ptr")}
    arguments = split_at(",", unit.lexer.tokens(start, node.statement.end)[2:-2])
    device = "__omp2ptx_plain ? -1 : __omp2ptx_select(&__omp2ptx_site, 1, 0, 0)"
    for name, tokens in zip(unit.parameter_names(base), arguments, strict=False):
        if name in adjusted and (text := directive.text_of(tokens)) not in on_device:
            translated = f"__omp2ptx_translate({device}, {text})"
            edits.append(splice.Edit(tokens[0].offset, tokens[-1].end, translated))

    show = Printer(out.names).expression
    refusals = (construct.value("novariants"), construct.value("nocontext"))
    number = construct.value("device")
    return (
        f"{{ {constructs.site(node, '__omp2ptx_site')}{wait}"
        f"int __omp2ptx_plain = {' || '.join(show(value) for value in refusals if value) or 0}; "
        "int __omp2ptx_saved = __omp2ptx_default_device(); "
        f"__omp2ptx_set_default_device({show(number) if number else '__omp2ptx_saved'}); "
        f"{out.editing(edits).body(node)}__omp2ptx_set_default_device(__omp2ptx_saved); }}"
    )


_RULES: dict[str, Callable[[splice.Splicer, HostDirective, Directive], str]] = {
    **dict.fromkeys(("target enter data", "target exit data", "target update"), _stand_alone),
    **dict.fromkeys(("task", "taskwait"), _task),
    **dict.fromkeys(LOOP_TRANSFORMATIONS, _transformed),
    "target data": _data,
    "scope": _scope,
    "error": _error,
    "interop": _interop,
    "dispatch": _dispatch,
}
