"""The table of instructions. To add one, give it a model in one of this package's tables."""

from __future__ import annotations

from omp2ptx.sim.instructions import (
    asynchronous,
    bits,
    comparison,
    control,
    conversion,
    floating,
    integer,
    matrix,
    memory,
    tensor_memory,
    warp,
)
from omp2ptx.sim.instructions.model import Model
from omp2ptx.sim.syntax import Instruction, PtxError

# An opcode may have several models, for different types or modifiers; the first that fits is used.
MODELS: dict[str, list[Model]] = {}
for _family in (
    *(integer, bits, floating, comparison, conversion, memory, control, warp),
    *(asynchronous, matrix, tensor_memory),
):
    for _model in _family.MODELS:
        MODELS.setdefault(_model.opcode, []).append(_model)


def find_model(instruction: Instruction) -> Model:
    candidates = [model for model in MODELS.get(instruction.opcode, ()) if model.fits(instruction)]
    if not candidates:
        raise PtxError(f"the simulator does not model the instruction '{instruction.spelling}'")
    for model in candidates:
        if len(instruction.operands) in model.operand_counts:
            return model
    raise PtxError(f"'{instruction.spelling}' cannot take {len(instruction.operands)} operands")
