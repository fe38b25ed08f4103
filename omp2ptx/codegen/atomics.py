"""Atomic operations: one instruction where the GPU has it, else a compare-and-swap loop."""

from __future__ import annotations

from omp2ptx.codegen import expressions, ir, statements
from omp2ptx.codegen.frame import Frame
from omp2ptx.codegen.ir import Value
from omp2ptx.frontend import atomics, operators, tree, types
from omp2ptx.frontend.traversal import free_variables, same_expression

_INTEGER_OPERATIONS = {"+": "add", "-": "sub", "&": "and", "|": "or", "^": "xor"}
_SCOPE = 'syncscope("device")'
_RELAXED = f"{_SCOPE} monotonic"


def fence(frame: Frame, order: str) -> None:
    if order != "relaxed":
        frame.out.do(f"fence {_SCOPE} {'seq_cst' if order == 'seq_cst' else 'acq_rel'}")


def access(frame: Frame, lvalue: tree.Expr, stored: tree.Expr | None) -> Value:
    """Reads an `_Atomic` object, or assigns to it. Returns what it then holds."""
    atomics.check_plain_access(lvalue.type, lvalue.at)
    before: list[tree.Stmt] = []
    new = operators.lvalue(operators.temporary(before, "new", stored)) if stored else None
    node = atomics.modify(operators.address_of(lvalue), lambda old: new or old, "seq_cst", None)
    statements.run_all(frame, before)
    old = atomic(frame, node, used=new is None)
    return expressions.value(frame, new) if new else old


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
    out, name, align = frame.out, ir.type_of(node.type), f"align {node.type.alignment}"
    old = out.value(name, f"load {name}, {pointer}, {align}")
    out.do(f"store {old}, {frame.addresses[node.old]}, {align}")
    if not _is_old(node, node.new):
        out.do(f"store {expressions.value(frame, node.new)}, {pointer}, {align}")


def _locked(frame: Frame, node: tree.Atomic, pointer: Value) -> None:
    lock = frame.call_library("__omp2ptx_lock_for", pointer)
    frame.call_library("__omp2ptx_lock", lock)
    _unsynchronized(frame, node, pointer)
    frame.call_library("__omp2ptx_unlock", lock)


def _load(frame: Frame, name: str, pointer: Value, align: str) -> Value:
    """LLVM must not see where the pointer comes from. If the kernel never writes there, it takes
    the load for one that may use the read-only cache, and then aborts."""
    hidden = frame.out.value("ptr", f'call ptr asm "mov.b64 $0, $1;", "=l,l"({pointer}) readnone')
    return frame.out.value(name, f"load atomic {name}, {hidden} {_RELAXED}, {align}")


def _is_old(node: tree.Atomic, operand: tree.Expr) -> bool:
    return isinstance(operand, tree.Name) and operand.variable is node.old


def _is_fixed(node: tree.Atomic, operand: tree.Expr) -> bool:
    return node.old not in free_variables(operand)


def _instruction(frame: Frame, node: tree.Atomic, pointer: Value, used: bool) -> Value | None:
    """Does the operation, if it is one instruction."""
    out, name, align = frame.out, ir.type_of(node.type), f"align {node.type.size}"
    if _is_old(node, node.new):
        return _load(frame, name, pointer, align)
    if _is_fixed(node, node.new) and not used:
        new = expressions.value(frame, node.new)
        return out.value("void", f"store atomic {new}, {pointer} {_RELAXED}, {align}")
    if (node.type.size or 0) < 4:
        return None
    match _operation(node):
        case None:
            return None
        case "cmpxchg", operands:
            expected, desired = (expressions.value(frame, operand) for operand in operands)
            return out.value(name, f"extractvalue {_swap(frame, pointer, expected, desired)}, 0")
        case operation, operands:
            amount = expressions.value(frame, operands[0])
            return out.value(name, f"atomicrmw {operation} {pointer}, {amount} {_RELAXED}, {align}")


def _operation(node: tree.Atomic) -> tuple[str, list[tree.Expr]] | None:
    """LLVM's name for the change, and its operands."""
    new, type_ = node.new, node.type
    if _is_fixed(node, new):
        return "xchg", [new]
    if isinstance(new, tree.Binary):
        swapped = new.op != "-" and _is_old(node, new.right)
        left, right = (new.right, new.left) if swapped else (new.left, new.right)
        if not (_is_old(node, left) and _is_fixed(node, right)):
            return None
        if isinstance(type_, types.Floating) and new.op in "+-":
            return "fadd", [right if new.op == "+" else tree.Unary(right.type, "-", right)]
        if isinstance(type_, types.Integer) and new.op in _INTEGER_OPERATIONS:
            return _INTEGER_OPERATIONS[new.op], [right]
    if isinstance(new, tree.Conditional) and not isinstance(type_, types.Floating):
        return _choice(node, new)
    return None


def _choice(node: tree.Atomic, new: tree.Conditional) -> tuple[str, list[tree.Expr]] | None:
    """`old < x ? x : old` is a maximum, and `old == x ? y : old` a compare-and-swap."""
    test = new.condition
    if not isinstance(test, tree.Compare) or not _is_old(node, new.otherwise):
        return None
    old_first = _is_old(node, test.left)
    old, other = (test.left, test.right) if old_first else (test.right, test.left)
    if not (_is_old(node, old) and _is_fixed(node, other) and _is_fixed(node, new.then)):
        return None
    if test.op == "==":
        return "cmpxchg", [other, new.then]
    if test.op == "!=" or not isinstance(node.type, types.Integer):
        return None
    extreme = "max" if test.op.startswith("<") == old_first else "min"
    name = extreme if node.type.signed else f"u{extreme}"
    return (name, [other]) if same_expression(other, new.then) else None


def _swap(frame: Frame, pointer: Value, expected: Value, desired: Value) -> Value:
    """Gives the old value, and whether it was the one expected."""
    instruction = f"cmpxchg {pointer}, {expected}, {desired} {_RELAXED} monotonic"
    return frame.out.value(f"{{ {expected.type}, i1 }}", instruction)


def _swap_loop(frame: Frame, node: tree.Atomic, pointer: Value) -> None:
    out, old = frame.out, frame.addresses[node.old]
    bits, align = f"i{8 * (node.type.size or 0)}", f"align {node.type.size}"
    attempt, swap, done = (out.fresh(stem) for stem in ("attempt", "swap", "swapped"))
    out.do(f"store {_load(frame, bits, pointer, align)}, {old}")
    out.start(attempt)
    scratch = frame.temporary(node.type)
    out.do(f"store {expressions.value(frame, node.new)}, {scratch}")
    expected, desired = (out.value(bits, f"load {bits}, {address}") for address in (old, scratch))
    out.branch(out.value("i1", f"icmp eq {expected}, {desired.text}"), done, swap)
    out.start(swap)
    pair = _swap(frame, pointer, expected, desired)
    out.do(f"store {out.value(bits, f'extractvalue {pair}, 0')}, {old}")
    out.branch(out.value("i1", f"extractvalue {pair}, 1"), done, attempt)
    out.start(done)
