"""Random types, functions and sequential statements. Every loop ends after a few rounds."""

from __future__ import annotations

from dataclasses import replace

from tests.differential import expressions as e
from tests.differential.expressions import Scope
from tests.differential.values import (
    BOOL,
    COMMON_INTEGERS,
    INT,
    SCALARS,
    UCHAR,
    ULONG,
    Array,
    Record,
    Scalar,
    Value,
    anything,
    common,
)

DEPTH = 2  # of an expression


def braced(head, lines, tail=""):
    return [f"{head} {{".lstrip(), *(f"    {line}" for line in lines), f"}}{tail}"]


def any_type(program, arrays=True):
    draw = program.draw
    type = draw.choice(program.records if program.records and draw.random() < 0.25 else SCALARS)
    while arrays and draw.random() < 0.2:
        type, arrays = Array(type, draw.randint(1, 4)), not isinstance(type, Array)
    return type


def define_record(program):
    draw, tag = program.draw, program.global_name("s")
    if draw.random() < 0.15:
        types = [ULONG, *(Array(t, 64 // t.bits) for t in draw.sample(COMMON_INTEGERS, 2))]
        head = "union"
    else:
        types = [any_type(program) for _ in range(draw.randint(1, 4))]
        for _ in range(draw.choice([0, 0, 1, 3])):
            base = draw.choice(COMMON_INTEGERS)
            types.insert(draw.randint(0, 1), base.bit_field(draw.randint(2, base.bits)))
        head = "struct"
    members = tuple((f"m{i}", type) for i, type in enumerate(types))
    layout = draw.choice(["", "", "", " __attribute__((packed))", " __attribute__((aligned(16)))"])
    lines = [f"{type.declare(name)};" for name, type in members]
    program.definitions += braced(f"{head} {tag}", lines, f"{layout};")
    program.records.append(
        Record(f"{head} {tag}", members, head == "struct" and "pack" not in layout)
    )


def define_function(program):
    """One that only computes a result. It may call itself, or be one of two behind a pointer."""
    draw, name = program.draw, program.global_name("f")
    result, *types = (any_type(program, arrays=False) for _ in range(draw.randint(2, 4)))
    parameters = [anything(program.name("p"), type) for type in types]
    listed = ", ".join(each.type.declare(each.text) for each in parameters)
    scope, kind = Scope(program, ()).writing(*parameters), draw.random()

    def define(name, listed, first=()):
        lines, end = sequence(scope, draw.randint(0, 2), 1, [_returner(result)])
        keyword = draw.choice(["static", "static inline", "static __attribute__((noinline))"])
        lines = [*first, *lines, f"return {e.of_type(end, result, DEPTH)};"]
        program.definitions += braced(f"{keyword} {result.name} {name}({listed})", lines)

    if kind < 0.15:
        arguments = ", ".join(str(e.of_type(scope, type, 1)) for type in types)
        again = anything("again", result)
        changed = _assignment(replace(scope.reading(again), writable=tuple(parameters)), 0, [])
        call = f"{result.name} again = {name}(depth % 3 - 1, {arguments});"
        define(name, f"unsigned char depth, {listed}", braced("if (depth % 3)", [call, *changed]))
        types = [UCHAR, *types]
    elif kind < 0.25:
        define(f"{name}a", listed)
        define(f"{name}b", listed)
        table = f"static {result.name} (*const table[])({listed}) = {{{name}a, {name}b}};"
        call = f"table[{e.condition(scope, 1)}]({', '.join(map(str, parameters))})"
        program.definitions += braced(
            f"static {result.name} {name}({listed})", [table, f"return {call};"]
        )
    else:
        define(name, listed)
    program.functions.append((name, result, types))


def _returner(type):
    return lambda scope: f"return {e.of_type(scope, type, 1)};"


def declaration(scope):
    """A line that declares a variable or a pointer, and the scope after it."""
    name, draw = scope.program.name("v"), scope.draw
    if scope.writable and draw.random() < 0.15:
        target = e.descend(scope, scope.pick(scope.writable), 1, lambda t: isinstance(t, Record))
        if target.addressable:
            line = f"{target.type.declare('*' + name)} = &{target};"
            return line, scope.writing(anything(f"(*{name})", target.type))
    type = any_type(scope.program)
    copied = isinstance(type, Record) and draw.random() < 0.5
    value = e.of_type(scope, type, DEPTH) if copied else e.initializer(scope, type, DEPTH)
    qualifier = "volatile " * (isinstance(type, Scalar) and draw.random() < 0.04)
    variable = anything(name, type, addressable=not qualifier)
    return f"{qualifier}{type.declare(name)} = {value};", scope.writing(variable)


def _assignment(scope, depth, exits):
    whole = scope.draw.random() < 0.3
    place = e.descend(
        scope, scope.pick(scope.writable), 1, lambda t: whole and isinstance(t, Record)
    )
    return [f"{place} = {e.of_type(scope, place.type, DEPTH + scope.draw.randrange(2))};"]


def update(scope, place):
    """An expression that changes a scalar from what it was."""
    draw, type = scope.draw, place.type
    if type.kind != "integer":
        value = e.cast(
            e.scalar(scope, DEPTH), type if type.bits == 16 else draw.choice(SCALARS[:8])
        )
        value = value if draw.random() < 0.5 else e.cast(e.scalar(scope, DEPTH), type)
        return f"{place} {draw.choice('+-*/' if type.kind == 'real' else '+-*')}= {value}"
    symbol = draw.choice(["+", "+", "-", "*", "/", "%", "&", "|", "^", ">>", "++", "--"])
    value = e.integer(scope, DEPTH)
    if type.width and type.bits > 32:
        symbol = draw.choice("&|^")
    if symbol in ("++", "--") and type != BOOL and e.exact("+", place, e.number(1)):
        return draw.choice([f"{place}{symbol}", f"{symbol}{place}"])
    if symbol in "/%":
        value = e.divisor(scope, value)
    elif symbol == ">>":
        value = f"({value} & 15)"
    elif symbol[0] in "+-*" and not e.exact(symbol := symbol[0], place, value):
        wide = common(type, value.type).bits
        value = f"({'u128' if wide == 128 else 'unsigned long'}){value}"
    return f"{place} {symbol}= {value}"


def _update(scope, depth, exits):
    place = e.descend(scope, scope.pick(scope.writable), 1)
    changed, chance = update(scope, place), scope.draw.random()
    if chance < 0.1:
        return [f"{e.condition(scope, DEPTH)} {scope.draw.choice(['&&', '||'])} ({changed});"]
    if chance < 0.3 and place.type.kind == "integer" and place.type.name != "enum shade":
        name, other = scope.program.name("t"), e.descend(scope, scope.pick(scope.writable), 0)
        kept = e.converted(anything(name, ULONG), other.type)
        return braced("", [f"unsigned long {name} = {changed};", f"{other} = {kept};"])
    return [f"{changed};"]


def _body(scope, depth, exits):
    return sequence(scope, scope.draw.randint(1, 2), depth - 1, exits)[0]


def _if(scope, depth, exits):
    lines = braced(f"if ({e.condition(scope, DEPTH)})", _body(scope, depth, exits))
    return lines + (braced("else", _body(scope, depth, exits)) if scope.draw.random() < 0.5 else [])


def _loop(scope, depth, exits):
    draw, i, type = scope.draw, scope.program.name("i"), scope.draw.choice(COMMON_INTEGERS)
    most = draw.randint(1, 5)
    bound = draw.choice([most, e.index(scope, most + 1, 1)])
    exits = [*exits, lambda _: "break;", lambda _: "continue;"]
    body = _body(scope.reading(Value(i, type, 0, most)), depth, exits)
    start, form = f"{type.name} {i} = 0;", draw.randrange(5)
    if form == 0:
        return braced("", [start, *braced(f"while ({i} < {most} && {i}++ < {bound})", body)])
    if form == 1:
        return braced("", [start, *braced("do", body, f" while (++{i} < {most});")])
    if form == 2:
        return braced(f"for ({type.name} {i} = {bound}; {i}-- > 0;)", body)
    hint = [f"#pragma GCC unroll {draw.randint(1, 4)}"] * (form == 3 and bound == most)
    return [*hint, *braced(f"for ({start} {i} < {bound}; {i}++)", body)]


def _switch(scope, depth, exits):
    draw, lines = scope.draw, []
    labels = [f"case {2 * n}" + f" ... {2 * n + 1}" * draw.randrange(2) for n in range(-1, 4)]
    for label in draw.sample([*labels, "default"], draw.randint(2, 4)):
        body = sequence(scope, 1, depth - 1, exits)[0]
        lines += braced(f"{label}:", body, draw.choice(["", " break;", " break;"]))
    return braced(f"switch ((int)({e.integer(scope, DEPTH)} % 8))", lines)


def _jump(scope, depth, exits):
    """Forward out of a block, or back round it, or into its middle."""
    label, tries = scope.program.name("label"), scope.program.name("tries")
    if scope.draw.random() < 0.6:
        body = _body(scope, depth + 1, [*exits, lambda _: f"goto {label};"] * 2)
        return [*braced("", body), f"{label}:;"]
    first, second = (braced("", _body(scope, depth, exits)) for _ in range(2))
    enter = f"if ({e.condition(scope, 1)}) goto {label}b;"
    again = f"if (++{tries} < 3 && {e.condition(scope, 1)}) goto {label}a;"
    return braced(
        "", [f"int {tries} = 0;", enter, f"{label}a:", *first, f"{label}b:", *second, again]
    )


def _exit(scope, depth, exits):
    if not exits:
        return _update(scope, depth, exits)
    return [f"if ({e.condition(scope, DEPTH)}) {scope.draw.choice(exits)(scope)}"]


def _variable_array(scope, depth, exits):
    draw, name, i = scope.draw, scope.program.name("a"), scope.program.name("i")
    type, length = draw.choice(SCALARS), f"(int)(sizeof {name} / sizeof *{name})"
    each = e.of_type(scope.reading(Value(i, INT, 0, 5)), type, DEPTH)
    read = anything(f"{name}[{e.index(scope, 9, 1)} % {length}]", type)
    lines = [
        f"{type.name} {name}[{e.index(scope, 5, 1)} + 1];",
        f"for (int {i} = 0; {i} < {length}; {i}++) {name}[{i}] = {each};",
        *_assignment(scope.reading(read, read), depth, exits),
    ]
    return braced("", lines)


def _through_a_pointer(scope, depth, exits):
    """A function of its own changes a variable, or `memcpy` does."""
    program, target = scope.program, e.any_of(replace(scope, readable=scope.writable))
    if not target.addressable or isinstance(target.type, Array):
        return _assignment(scope, depth, exits)
    if scope.draw.random() < 0.4:
        copy = f"{target.type.declare('copy')} = {e.of_type(scope, target.type, 1)};"
        return braced("", [copy, f"memcpy(&{target}, &copy, sizeof copy);"])
    name, given = program.global_name("change"), anything("given", scope.draw.choice(SCALARS))
    body = sequence(Scope(program, (given,)).writing(anything("(*to)", target.type)), 2, 0)[0]
    head = f"static void {name}({target.type.declare('*to')}, {given.type.declare('given')})"
    program.definitions += braced(head, body)
    return [f"{name}(&{target}, {e.of_type(scope, given.type, 1)});"]


def define_global(program):
    """A table of constants, which needs no directive or has one."""
    draw, table = program.draw, anything(program.global_name("table"), any_type(program))
    scope = Scope(program, ())

    def constant(type):
        if isinstance(type, Scalar):
            return str(e.constant(scope, type))
        if isinstance(type, Array):
            parts = [type.element] * type.length
        else:
            parts = [part for _, part in type.members[: 1 if type.is_union else None]]
        items = ", ".join(map(constant, parts))
        may_elide = type != table.type and draw.random() < 0.3 and "{" not in items
        return items if may_elide else f"{{{items}}}"

    declared = draw.random() < 0.5
    keyword = "" if declared else draw.choice(["static const ", "const "])
    program.definitions += [f"{keyword}{table.type.declare(table.text)} = {constant(table.type)};"]
    program.definitions += [f"#pragma omp declare target({table})"] * declared
    return table


def sequence(scope, count, depth, exits=()):
    """Statements, and the scope after them. Each of `exits` makes a jump that may be taken."""
    lines = []
    forms = {_assignment: 4, _update: 5, _exit: 1.5 * bool(exits), _through_a_pointer: 0.5}
    if depth > 0:
        forms |= {_if: 3, _loop: 3, _switch: 1, _jump: 0.7, _variable_array: 0.3}
    for _ in range(count):
        if not scope.writable or scope.draw.random() < 0.2:
            line, scope = declaration(scope)
            lines.append(line)
        else:
            form = scope.draw.choices(list(forms), list(forms.values()))[0]
            lines += form(scope, depth, list(exits))
    return lines, scope
