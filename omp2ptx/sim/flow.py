"""What is known of a function from the flow of its control and its values."""

from __future__ import annotations

from omp2ptx.sim.syntax import Group, Instruction, Name, Operand, PtxError, Register

_ENDINGS = ("bra", "brx", "ret", "exit", "trap")


def branch_targets(instruction: Instruction) -> list[int]:
    if instruction.opcode not in ("bra", "brx"):
        return []
    try:
        name = instruction.operands[-1] if instruction.operands else None
        if not isinstance(name, Name):
            raise PtxError(f"'{instruction.spelling}' needs a label")
        names = name.label().targets if instruction.opcode == "brx" else (name,)
        return [target.label().position for target in names]
    except PtxError as error:
        raise PtxError(error.message, instruction.line) from None


def first_guesses(body: list[Instruction]) -> list[tuple[Operand, Operand]]:
    """Each address that `atom.cas` works on, with each register that its guess is made from.

    LLVM and CUDA programmers alike begin such a loop with a plain load. That is no data race,
    since the swap checks the guess.
    """
    swaps = [each.operands for each in body if "cas" in each.modifiers and len(each.operands) > 2]
    sources: dict[Register, list[Operand]] = {}
    for each in body if swaps else ():
        result = each.operands[0] if each.operands else None
        if each.opcode in ("mov", "and", "or") and isinstance(result, Register):
            sources.setdefault(result, []).extend(each.operands[1:])
    guesses: list[tuple[Operand, Operand]] = []
    for _, address, guess, *_ in swaps:
        found, pending = set(), [guess]
        while pending:
            if isinstance(register := pending.pop(), Register) and register not in found:
                found.add(register)
                pending += sources.get(register, [])
                guesses.append((address, register))
    return guesses


def is_copy(instruction: Instruction) -> bool:
    operands = instruction.operands
    return instruction.opcode == "mov" and all(isinstance(each, Register) for each in operands)


def accumulators(body: list[Instruction]) -> set[Register]:
    """The registers that a wgmma reads or writes, and those that they are copied to.

    LLVM copies them about while they are in flight, and ptxas gives both names one register.
    """
    pending: list[Operand] = []
    for each in body:
        for operand in each.operands[:2] if each.opcode == "wgmma" else ():
            pending += operand.items if isinstance(operand, Group) else ()
    copies: dict[Operand, list[Operand]] = {}
    for each in filter(is_copy, body if pending else ()):
        for source in each.operands[1:]:
            copies.setdefault(source, []).append(each.operands[0])
    found: set[Register] = set()
    while pending:
        if isinstance(register := pending.pop(), Register) and register not in found:
            found.add(register)
            pending += copies.get(register, [])
    return found


def reconvergence_order(body: list[Instruction]) -> list[int]:
    """A rank for each instruction, such that running the lowest first brings lanes together.

    It is a topological order in which each loop comes whole before anything that follows it.
    """
    successors = [
        branch_targets(instruction)
        + [position + 1] * (instruction.guard is not None or instruction.opcode not in _ENDINGS)
        for position, instruction in enumerate(body)
    ] + [[]]
    rank = {node: index for index, node in enumerate(reversed(_postorder(successors)))}
    predecessors: dict[int, list[int]] = {node: [] for node in rank}
    for node in rank:
        for successor in successors[node]:
            predecessors[successor].append(node)

    keys: list[list[int]] = [[] for _ in successors]  # the enclosing loops, outermost first
    for header, header_rank in rank.items():
        pending = [node for node in predecessors[header] if rank[node] >= header_rank]
        members = {header} if pending else set()
        while pending:
            node = pending.pop()
            if node not in members and rank[node] > header_rank:
                members.add(node)
                pending += predecessors[node]
        for node in members:
            keys[node].append(header_rank)

    order = [0] * len(successors)
    for index, node in enumerate(sorted(rank, key=lambda node: [*keys[node], rank[node]])):
        order[node] = index
    return order


def _postorder(successors: list[list[int]]) -> list[int]:
    finished, seen, stack = [], {0}, [(0, iter(successors[0]))]
    while stack:
        following = next((node for node in stack[-1][1] if node not in seen), None)
        if following is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(successors[following])))
    return finished
