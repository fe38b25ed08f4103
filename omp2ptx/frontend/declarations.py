"""Enters variables, functions and typedefs in their scope."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from pycparser import c_ast

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import (
    constants,
    declarators,
    expressions,
    initializers,
    operators,
    tree,
    types,
)
from omp2ptx.frontend.scope import Checker, Symbol
from omp2ptx.frontend.syntax import Node
from omp2ptx.frontend.tree import Storage

_FUNCTION_ATTRIBUTES = ("always_inline", "noinline", "weak")


def declare(checker: Checker, node: Node) -> list[tree.Stmt]:
    """Declares one declarator, and returns what must run at that point."""
    if node.name is None:
        is_record = isinstance(node.type, c_ast.Struct | c_ast.Union)
        if is_record and node.type.decls is None and checker.scopes:  # `struct tag;` hides a tag
            keyword = type(node.type).__name__.lower()
            fresh = types.Record(types.RecordDefinition(keyword, node.type.name))
            checker.scope.tags.setdefault(node.type.name, fresh)
        declarators.type_of(checker, node)
        return []
    if _is_inferred(node):
        inferred = types.unqualified(operators.value(expressions.check(checker, node.init)).type)
        type_ = types.qualified(inferred, frozenset(node.quals))
    else:
        type_ = declarators.type_of(checker, node)
    statements = checker.take_bounds()
    if isinstance(node, c_ast.Typedef):
        if isinstance(type_, types.Record):
            type_.definition.alias = type_.definition.alias or node.name
        name_bounds(checker, type_, f"(*({node.name} *)0)")
        checker.scope.names[node.name] = type_
    elif isinstance(type_, types.Function):
        checker.scope.names[node.name] = _function(checker, node, type_)
    else:
        statements += _variable(checker, node, type_)
    return statements


def declare_parameters(
    checker: Checker, definition: Node
) -> tuple[list[tree.Variable], list[tree.Stmt]]:
    """A function definition's parameters, and what must run on entry."""
    arguments = getattr(definition.decl.type, "args", None)
    listed = arguments.params if arguments else []
    old_style = {d.name: d for d in definition.param_decls or () if isinstance(d, c_ast.Decl)}
    parameters: list[tree.Variable] = []
    statements: list[tree.Stmt] = []
    for node in listed:
        if isinstance(node, c_ast.EllipsisParam):
            continue
        is_old_style = isinstance(node, c_ast.ID)
        declaration = old_style.get(node.name) if is_old_style else node
        try:
            type_ = declarators.parameter_type(checker, declaration) if declaration else types.INT
        except CompileError as error:
            if not checker.on_host:
                raise
            checker.scope.names[node.name] = error
            continue
        if type_ == types.VOID:
            continue
        variable = tree.Variable(node.name or "unnamed", type_, node.coord)
        name_bounds(checker, type_, variable.name)
        checker.scope.names[variable.name] = variable
        statements += checker.take_bounds()
        if is_old_style and not checker.on_host:
            passed = _as_passed(checker, definition, variable, len(parameters))
            statements.append(operators.declare(variable, passed))
            variable = passed
        parameters.append(variable)
    return parameters, statements


def _as_passed(
    checker: Checker, definition: Node, parameter: tree.Variable, index: int
) -> tree.Variable:
    """An old-style parameter arrives promoted, unless the function also has a prototype."""
    function = checker.unit.find(definition.decl.name)
    if isinstance(function, tree.Function) and index < len(function.type.parameters):
        return tree.Variable(parameter.name, function.type.parameters[index])
    return tree.Variable(parameter.name, operators.promote_argument(parameter).type)


def name_bounds(checker: Checker, type_: types.Type, text: str) -> None:
    """Tells the host how to compute each array length in the type of the expression `text`."""
    while checker.on_host and isinstance(type_, types.Array | types.Pointer):
        inner = f"(*{text})"
        if isinstance(type_, types.Array) and type_.bound and not type_.bound.host_value:
            type_.bound.host_value = f"(sizeof{inner} ? sizeof({text}) / sizeof{inner} : 0)"
        type_, text = type_.element if isinstance(type_, types.Array) else type_.target, inner


def _is_inferred(node: Node) -> bool:
    specifier = getattr(node.type, "type", None)
    is_gnu = getattr(specifier, "names", None) == ["__auto_type"]
    return (is_gnu or isinstance(specifier, c_ast.InferredType)) and bool(getattr(node, "init", 0))


def _with_linkage(checker: Checker, name: str) -> Symbol | None:
    """What the name means at file scope, which is not searched while it is being read."""
    return checker.unit.find(name) if checker.scopes else checker.scope.names.get(name)


def _is_inline_only(checker: Checker, node: Node) -> bool:
    """Whether a declaration leaves the external definition to another unit."""
    old_rules = "__GNUC_GNU_INLINE__" in checker.unit.source.macros
    is_gnu = old_rules or declarators.attribute(node, "gnu_inline") is not None
    return "inline" in node.funcspec and ("extern" in node.storage) == is_gnu


def _function(checker: Checker, node: Node, type_: types.Function) -> tree.Function:
    function, inline_only = _with_linkage(checker, node.name), _is_inline_only(checker, node)
    if not isinstance(function, tree.Function):
        function = tree.Function(
            node.name, type_, node.coord, external="static" not in node.storage
        )
        function.attributes |= {"inline"} if inline_only else set()
        checker.unit.scope.names.setdefault(node.name, function)
    elif type_.prototyped:
        function.type = type_
    if inline_only and "extern" in node.storage:  # under gcc's rules, whatever came before
        function.attributes.add("inline")
    elif not inline_only:
        function.attributes.discard("inline")
    function.attributes |= {
        name for name in _FUNCTION_ATTRIBUTES if declarators.attribute(node, name)
    }
    if checker.unit.is_library and (label := declarators.attribute(node, "asm")):
        function.label = expressions.string_value(checker, label.arguments[0])
    return function


def _variable(checker: Checker, node: Node, type_: types.Type) -> list[tree.Stmt]:
    if declarators.attribute(node, "cleanup") and not checker.on_host:
        raise CompileError("the 'cleanup' attribute is not supported in device code", node.coord)
    variable = _enter(checker, node, type_)
    variable.aligned = max(variable.aligned, declarators.requested_alignment(checker, node))
    variable.weak |= bool(declarators.attribute(node, "weak"))
    if node.init is None:
        if checker.scopes and not variable.file_scope and not checker.on_host:
            operators.size_of(type_, node.coord)
        return _declared(checker, variable, None)

    @cache
    def read() -> tree.Initializer:
        variable.type, initializer = initializers.check(checker, variable.type, node.init)
        return initializer

    variable.defined = True
    known_now = types.is_const(variable.type) and isinstance(type_, types.Arithmetic)
    unsized = isinstance(type_, types.Array) and not types.is_complete(type_)
    if known_now or unsized or (checker.scopes and not checker.on_host):
        try:
            entries = read().entries
        except CompileError:
            if checker.scopes and not checker.on_host:
                raise
            if unsized and isinstance(type_, types.Array):  # the host compiler knows the length
                variable.type = replace(type_, bound=tree.Variable("length", types.SIZE))
        else:
            if known_now and entries and "volatile" not in type_.qualifiers and not variable.weak:
                variable.value = constants.evaluate(entries[-1].value)
    if variable.storage is not Storage.AUTOMATIC:
        variable.initializer = read
    automatic = variable.storage is Storage.AUTOMATIC and not checker.on_host
    return _declared(checker, variable, read() if automatic else None)


def _declared(
    checker: Checker, variable: tree.Variable, initializer: tree.Initializer | None
) -> list[tree.Stmt]:
    if checker.on_host or not checker.scopes:
        name_bounds(replace(checker, on_host=True), variable.type, variable.name)
    return [] if variable.file_scope else [tree.Declare(variable, initializer, at=variable.at)]


def _enter(checker: Checker, node: Node, type_: types.Type) -> tree.Variable:
    """The variable that a declaration names: an earlier one with linkage, or a new one."""
    is_extern = "extern" in node.storage
    file_scope = is_extern or not checker.scopes
    earlier = _with_linkage(checker, node.name) if file_scope else None
    if isinstance(earlier, tree.Variable):
        variable = earlier
        variable.defined |= not is_extern
        variable.type = variable.type if types.is_complete(variable.type) else type_
    else:
        storage = Storage.STATIC if file_scope or "static" in node.storage else Storage.AUTOMATIC
        if {"_Thread_local", "thread_local"} & set(node.storage):
            storage = Storage.THREAD_LOCAL
        if checker.unit.is_library and declarators.attribute(node, "section"):
            storage = Storage.TEAM
        if "constexpr" in node.storage:
            type_ = types.qualified(type_, frozenset({"const"}))
        variable = tree.Variable(node.name, type_, node.coord, storage, file_scope=file_scope)
        variable.external = file_scope and "static" not in node.storage
        variable.defined = not is_extern
        if file_scope:
            checker.unit.scope.names.setdefault(node.name, variable)
    checker.scope.names[node.name] = variable
    return variable
