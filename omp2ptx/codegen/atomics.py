"""Atomic operations: one instruction where the GPU has it, else a compare-and-swap loop."""

from __future__ import annotations

from omp2ptx.codegen import expressions, ir
from omp2ptx.codegen.frame import Frame
from omp2ptx.codegen.ir import Value
from omp2ptx.codegen.memory import DEVICE_SCOPE
from omp2ptx.frontend import tree, types
from omp2ptx.frontend.traversal import free_variables, same_expression

_INTEGER_OPERATIONS = {"+": "add", "-": "sub", "&": "and", "|": "or", "^": "xor"}
_RELAXED = f"{DEVICE_SCOPE} monotonic"


def fence(frame: Frame, order: str) -> None:
    if order != "relaxed":
        frame.out.do(f"fence {DEVICE_SCOPE} {'seq_cst' if order == 'seq_cst' else 'acq_rel'}")


def atomic(frame: Frame, node: tree.Atomic, used: bool) -> Value:
    out, name = frame.out, ir.type_of(node.type)
    pointer = expressions.value(frame, node.pointer)
    old = frame.addresses[node.old] = frame.temporary(node.type)
    private, shared, done = (out.fresh(stem) for stem in ("private", "shared", "done"))
    fence(frame, "relaxed" if node.order == "acquire" else node.order)
    # The GPU has no atomics on a thread's stack, where none are needed.
    out.branch(frame.intrinsic("i1", "llvm.nvvm.isspacep.local", pointer), private, shared)
    out.start(private)
    _unsynchronized(frame, node, pointer)
    out.jump(done)
    out.start(shared)
    if isinstance(node.type, types.Complex) or (node.type.size or 0) > 8:
        _locked(frame, node, pointer)
    elif (result := _instruction(frame, node, pointer, used)) is None:
        _swap_loop(frame, node, pointer)
    elif result is not ir.NOTHING:
        out.do(f"store {result}, {old}")
    out.start(done)
    fence(frame, "relaxed" if node.order == "release" else node.order)
    return out.value(name, f"load {name}, {old}, align {node.type.alignment}")


def _unsynchronized(frame: Frame, node: tree.Atomic, pointer: Value) -> None:
    name, align = ir.type_of(node.type), f"align {node.type.alignment}"
    frame.out.do(
        f"store {frame.out.value(name, f'load {name}, {pointer}, {align}')}, {frame.addresses[node.old]}, {align}"
    )
    frame.out.do(f"store {expressions.value(frame, node.new)}, {pointer}, {align}")


def _locked(frame: Frame, node: tree.Atomic, pointer: Value) -> None:
    lock = frame.call_library("__omp2ptx_lock_for", pointer)
    frame.call_library("__omp2ptx_lock", lock)
    _unsynchronized(frame, node, pointer)
    frame.call_library("__omp2ptx_unlock", lock)


def _instruction(frame: Frame, node: tree.Atomic, pointer: Value, used: bool) -> Value | None:
    out, new, name = frame.out, node.new, ir.type_of(node.type)
    align = f"align {node.type.size}"

    def is_old(operand: tree.Expr) -> bool:
        return isinstance(operand, tree.Name) and operand.variable is node.old

    def is_fixed(operand: tree.Expr) -> bool:
        return node.old not in free_variables(operand)

    def modify(operation: str, operand: tree.Expr) -> Value:
        return out.value(
            name,
            f"atomicrmw {operation} {pointer}, {expressions.value(frame, operand)} {_RELAXED}, {align}",
        )

    if is_old(new):
        return out.value(name, f"load atomic {name}, {pointer} {_RELAXED}, {align}")
    if is_fixed(new) and not used:
        return out.value(
            "void", f"store atomic {expressions.value(frame, new)}, {pointer} {_RELAXED}, {align}"
        )
    if (node.type.size or 0) < 4:
        return None
    if is_fixed(new):
        return modify("xchg", new)
    if isinstance(new, tree.Binary):
        left, right = (
            (new.right, new.left) if new.op != "-" and is_old(new.right) else (new.left, new.right)
        )
        if not (is_old(left) and is_fixed(right)):
            return None
        if isinstance(node.type, types.Floating) and new.op in "+-":
            return modify("fadd", right if new.op == "+" else tree.Unary(right.type, "-", right))
        if isinstance(node.type, types.Integer) and new.op in _INTEGER_OPERATIONS:
            return modify(_INTEGER_OPERATIONS[new.op], right)
    if not (isinstance(new, tree.Conditional) and isinstance(test := new.condition, tree.Compare)):
        return None
    other = test.right if is_old(test.left) else test.left
    plain = is_old(new.otherwise) and is_fixed(new.then) and is_fixed(other)
    if (
        not plain
        or isinstance(node.type, types.Floating)
        or not (is_old(test.left) or is_old(test.right))
    ):
        return None
    if test.op == "==":
        expected, desired = expressions.value(frame, other), expressions.value(frame, new.then)
        pair = out.value(
            f"{{ {name}, i1 }}",
            f"cmpxchg {pointer}, {expected}, {desired} {_RELAXED} monotonic, {align}",
        )
        return out.value(name, f"extractvalue {pair}, 0")
    if (
        test.op != "!="
        and isinstance(node.type, types.Integer)
        and same_expression(other, new.then)
    ):
        grows = test.op.startswith("<") == is_old(test.left)
        return modify(("" if node.type.signed else "u") + ("max" if grows else "min"), other)
    return None


def _swap_loop(frame: Frame, node: tree.Atomic, pointer: Value) -> None:
    out, old = frame.out, frame.addresses[node.old]
    bits, align = f"i{8 * (node.type.size or 0)}", f"align {node.type.size}"
    attempt, swap, done = (out.fresh(stem) for stem in ("attempt", "swap", "swapped"))
    out.do(f"store {out.value(bits, f'load atomic {bits}, {pointer} {_RELAXED}, {align}')}, {old}")
    out.start(attempt)
    scratch = frame.temporary(node.type)
    out.do(f"store {expressions.value(frame, node.new)}, {scratch}")
    expected, desired = (out.value(bits, f"load {bits}, {address}") for address in (old, scratch))
    out.branch(out.value("i1", f"icmp eq {expected}, {desired.text}"), done, swap)
    out.start(swap)
    pair = out.value(
        f"{{ {bits}, i1 }}",
        f"cmpxchg {pointer}, {expected}, {desired} {_RELAXED} monotonic, {align}",
    )
    out.do(f"store {out.value(bits, f'extractvalue {pair}, 0')}, {old}")
    out.branch(out.value("i1", f"extractvalue {pair}, 1"), done, attempt)
    out.start(done)
