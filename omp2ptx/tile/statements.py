"""Small pieces of scalar code that every lowering uses."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, address_of, binary, convert
from omp2ptx.offload.loops import counted


def every(tests: Iterable[tree.Expr | None]) -> tree.Expr:
    listed = [test for test in tests if test]
    return reduce(lambda a, b: binary("&", a, b), listed) if listed else operators.lvalue(1)


def unrolled(counter: tree.Variable, count: int, body: list[tree.Stmt], step: int = 1) -> tree.Loop:
    """Registers cannot be indexed, so every slot's number must become a constant."""
    return replace(counted(counter, 0, count, body, step), unroll=0)


def copy(target: tree.Expr, source: tree.Expr, size: int, alignment: int) -> tree.Stmt:
    arguments = [target, source, convert(size, types.SIZE)]
    return tree.Evaluate(tree.Primitive(types.VOID, f"copy {alignment}", arguments))


def ptx(template: str, *operands: tuple[str, Operand]) -> tree.Stmt:
    """An instruction, with operands as `codegen.assembly` describes them."""
    plain = {"h": types.UNSIGNED_SHORT, "r": types.UNSIGNED, "l": types.SIZE}
    values = [
        convert(value, plain[kind]) if kind in plain else operators.value(value)
        for kind, value in operands
    ]
    kinds = ",".join(kind for kind, _ in operands) or "-"
    return tree.Evaluate(tree.Primitive(types.VOID, f"ptx {kinds} {template}", values))


def pinned(variable: tree.Variable) -> tree.Stmt:
    """Hides its value from LLVM from here on. What depends on it is then neither computed early and
    kept in registers, nor put off."""
    return ptx("", ("+1l" if variable.type.size == 8 else "+1r", address_of(variable)))
