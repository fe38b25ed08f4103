"""What the model of an instruction works with: its operands, addresses and site."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial, reduce

from omp2ptx.sim import shadow
from omp2ptx.sim.builder import Builder, Value, literal
from omp2ptx.sim.interface import CONSTANTS, constant, type_code
from omp2ptx.sim.shadow import Shadow
from omp2ptx.sim.sites import Site, Sites, Strings
from omp2ptx.sim.syntax import (
    WIDTHS,
    Address,
    Function,
    Group,
    Immediate,
    Instruction,
    Module,
    Name,
    Operand,
    PtxError,
    Register,
    Variable,
)
from omp2ptx.sim.tokens import bits_of

FLOATS = ("f16", "bf16", "f32", "f64")
_SHOWN_AS = {"pred": "u8", "s128": "u64", "u16x2": "u32", "s16x2": "u32", "f32x2": "u64"}


@dataclass
class Translation:
    """What the functions of a module share."""

    module: Module
    checked: bool  # follow undefined values
    stepped: bool  # stop before each instruction, and record what it writes
    sites: Sites = field(init=False)
    names: Strings = field(default_factory=Strings)
    variable_numbers: dict[Variable, int] = field(init=False)
    function_numbers: dict[Function, int] = field(init=False)
    uses: dict[Function, set[Variable | Function]] = field(default_factory=dict)
    address_taken: set[Function] = field(default_factory=set)
    calls_indirectly: set[Function] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.sites = Sites(self.module)
        self.variable_numbers = {variable: i for i, variable in enumerate(self.module.variables)}
        defined = dict.fromkeys(f for f in self.module.functions.values() if f.body is not None)
        self.function_numbers = {function: i for i, function in enumerate(defined)}

    def function_address(self, name: str) -> int:
        function = self.module.functions.get(name)
        if function is None or function.body is None:
            raise PtxError(f"'{name}' is not defined")
        self.address_taken.add(function)
        tag = CONSTANTS["TAG_FUNCTION"] << CONSTANTS["TAG_SHIFT"]
        return tag + self.function_numbers[function] * CONSTANTS["FUNCTION_STRIDE"]

    def text_pointer(self, text: str) -> str:
        return f"getelementptr (i8, ptr @names, i64 {self.names.offset(text)})"


class Emitter(Builder):
    def __init__(self, translation: Translation, function: Function) -> None:
        super().__init__()
        self.translation = translation
        self.function = function
        self.checked = translation.checked
        self.uses = translation.uses.setdefault(function, set())
        self.frame: dict[Variable, tuple[Value, int]] = {}  # local address: a base and an offset
        self.kernel_parameters: dict[Variable, int] = {}
        self.float_registers: dict[Register, str] = {}  # how a trace shows untyped values
        self.guesses: list[tuple[Operand, Operand]] = []  # see flow.first_guesses
        self.accumulators: set[Register] = set()  # see flow.accumulators; empty unless checked
        self.passes_accumulators = False  # whether this instruction may read those in flight
        self._current: tuple[Instruction, int] | None = None
        self._site: Site | None = None

    def begin(self, instruction: Instruction, order: int) -> None:
        self._current, self._site = (instruction, order), None

    @property
    def site(self) -> Site:
        """The present instruction's entry in the table, which its model fills in."""
        if self._site is None:
            assert self._current is not None
            self._site = self.translation.sites.add(*self._current)
        return self._site

    def call_at(self, name: str, *arguments: Value | int | str) -> Value:
        return self.call(name, "%thread", self.site.pointer, *arguments)

    # ---- Operands ----

    def read(self, operand: Operand, type: str) -> Value:
        width = WIDTHS[type]
        if isinstance(operand, Register):
            if operand in self.accumulators and not self.passes_accumulators:
                self._require_landed(operand)
            return self.resize(self.get(operand, operand.width), width)
        if isinstance(operand, Immediate):
            return literal(bits_of(operand, type), width)
        if isinstance(operand, Variable):
            return self.resize(self._variable_address(operand), width)
        if isinstance(operand, Address):
            return self.apply("add", self.read(operand.base, type), operand.offset)
        if isinstance(operand, Name):
            return self.resize(self._named_value(operand.text), width)
        if operand.mark == "!":
            return self.invert(self.read(operand.items[0], type))
        part = _part_type(operand, width)
        return self.concatenate([self.read(item, part) for item in operand.items])

    def group_of(self, operand: Operand) -> Value:
        """The group of the last wgmma that used a register. If another instruction wrote it since,
        this is negative: the inverse of the number of fences that there had then been."""
        return self.get((operand, "group"), 64) if operand in self.accumulators else literal(0, 64)

    def set_group(self, operand: Operand, group: Value) -> None:
        if operand in self.accumulators:
            self.set((operand, "group"), group)

    def _require_landed(self, register: Register) -> None:
        with self.when(self.compare("sgt", self.group_of(register), self.view("products_done"))):
            self.call_at("sim_early_accumulator")

    def require_fenced(self, operands: Sequence[Operand]) -> None:
        if not self.accumulators:
            return
        now = self.invert(self.view("product_fences"))
        unfenced = [self.compare("eq", self.group_of(each), now) for each in operands]
        with self.when(reduce(partial(self.apply, "or"), unfenced)):
            self.call_at("sim_unfenced_accumulator")

    def _note_write(self, register: Register) -> None:
        """ptxas decides where a `mov` goes, so only other instructions are held to the rules."""
        assert self._current is not None
        if self._current[0].opcode == "mov":
            self.set_group(register, literal(0, 64))
        else:
            self._require_landed(register)
            self.set_group(register, self.invert(self.view("product_fences")))

    def _named_value(self, name: str) -> Value:
        if not name.startswith("%"):
            return literal(self.translation.function_address(name), 64)
        special = CONSTANTS.get("SPECIAL_" + name[1:].upper().replace(".", "_"))
        if special is None:
            raise PtxError(f"'{name}' is not declared, nor a special register that is modelled")
        return self.call("sim_special", "%thread", special)

    def shadow_of(self, operand: Operand, type: str) -> Shadow:
        width = WIDTHS[type]
        if self.checked and isinstance(operand, Register):
            mask = self.get((operand, "mask"), operand.width)
            return shadow.resized(self, Shadow(mask, self.get((operand, "origin"), 32)), width)
        if self.checked and isinstance(operand, Group):
            part = type if operand.mark == "!" else _part_type(operand, width)
            parts = [self.shadow_of(item, part) for item in operand.items]
            mask = self.concatenate([part.mask for part in parts])
            return Shadow(mask, shadow.worst_origin(self, parts))
        return shadow.clean(width)

    def write(self, operand: Operand, value: Value, type: str, dark: Shadow | None = None) -> None:
        """`dark` holds the value's undefined bits."""
        dark = dark or shadow.clean(value.width)
        if isinstance(operand, Register):
            signed = type[0] == "s"
            self.set(operand, self.resize(value, operand.width, signed))
            if operand in self.accumulators and not self.passes_accumulators:
                self._note_write(operand)
            if self.checked:
                dark = shadow.resized(self, dark, operand.width, signed)
                self.set((operand, "mask"), dark.mask)
                self.set((operand, "origin"), dark.origin)
            if self.translation.stepped:
                self.show(f"{operand.name} =", value, self.shown_type(operand, type))
        elif isinstance(operand, Group):
            part, count = _part_type(operand, value.width), len(operand.items)
            masks = [dark.mask] * count if dark.is_clean else self.split(dark.mask, count)
            for item, piece, mask in zip(
                operand.items, self.split(value, count), masks, strict=True
            ):
                piece_dark = None if dark.is_clean else shadow.with_mask(self, mask, dark.origin)
                self.write(item, piece, part, piece_dark)
        elif not isinstance(operand, Name):
            raise PtxError("the destination must be a register")
        elif operand.text != "_":
            raise PtxError(f"the register '{operand.text}' is not declared")

    def require_defined(self, dark: Shadow, use: str) -> None:
        if not dark.is_clean:
            with self.when(self.compare("ne", dark.origin, 0)):
                self.call_at("sim_undefined", dark.origin, constant("DECIDES", use))

    # ---- Traces ----

    def shown_type(self, operand: Operand, type: str) -> str:
        """LLVM moves floats as plain bits, so a register's other uses tell what it holds."""
        if type in FLOATS or type[0] != "b" or type == "bf16x2":
            return type
        used_as = self.float_registers.get(operand) if isinstance(operand, Register) else None
        return used_as if used_as and WIDTHS[used_as] == WIDTHS[type] else "s" + type[1:]

    def show(self, label: str, value: Value, type: str) -> None:
        if not self.translation.stepped:
            return
        type = _SHOWN_AS.get(type, type)
        code = CONSTANTS["SHOW_ADDRESS"] if type == "address" else type_code(type)
        word = self.resize(value, 64, type[0] == "s")
        self.call("sim_wrote", "%thread", self.translation.text_pointer(label), word, code)

    # ---- Addresses ----

    def _variable_address(self, variable: Variable) -> Value:
        """In the variable's own space."""
        if variable in self.frame:
            return self.apply("add", *self.frame[variable])
        if variable in self.kernel_parameters:
            return literal(self.kernel_parameters[variable], 64)
        if variable.external and variable.space != "shared":
            raise PtxError(f"'{variable.name}' is not defined")
        self.uses.add(variable)
        number = self.translation.variable_numbers[variable]
        address = self.load(self.view_pointer("symbols"), 8 * number, 64)
        if variable.space == "shared":
            return self.apply("add", address, self.view("shared_base"))
        return address

    def window(self, space: str) -> Value:
        """What to add to an address in `space` to make it generic."""
        if space == "param" and not self.function.is_kernel:
            space = "local"
        if space == "cluster":
            space = "shared"
        has_window = space in ("shared", "local", "param")
        return self.view(f"{space}_window") if has_window else literal(0, 64)

    def generic_address(self, operand: Operand, space: str) -> Value:
        if not isinstance(operand, Address):
            raise PtxError("expected an address in brackets")
        base = operand.base
        if isinstance(base, Variable):
            space = "local" if base in self.frame else base.space
        type = "b32" if isinstance(base, Register) and base.width <= 32 else "b64"
        self.require_defined(self.shadow_of(base, type), "address")
        offset = self.resize(self.read(operand, type), 64, signed=True)
        return self.apply("add", offset, self.window(space))


def _part_type(group: Group, width: int) -> str:
    type = f"b{width // max(len(group.items), 1)}"
    if group.mark != "{" or type not in WIDTHS or WIDTHS[type] * len(group.items) != width:
        raise PtxError(f"these operands do not make up {width} bits")
    return type
