"""Loads, stores and copies, of bit-fields and misaligned members too."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import gcd

from omp2ptx.codegen import arithmetic, ir
from omp2ptx.codegen.frame import Frame
from omp2ptx.codegen.ir import Value
from omp2ptx.frontend import types

_PIECE = 64  # bytes
_MOST_WITHOUT_A_LOOP = 1024  # so that the optimiser can still split the object into registers


@dataclass(frozen=True)
class Place:
    """An object. A bit-field's address is that of its first byte."""

    address: Value
    type: types.Type
    alignment: int
    bitfield: types.Field | None = None


def part_of(
    frame: Frame, whole: Place, type_: types.Type, offset: int, bitfield: types.Field | None = None
) -> Place:
    address = frame.out.offset(whole.address, offset)
    return Place(address, type_, gcd(whole.alignment, offset), bitfield)


def snapshot(frame: Frame, place: Place) -> Place:
    """A copy of an aggregate."""
    alignment = place.type.natural_alignment
    kept = Place(frame.out.alloca(place.type.size or 0, alignment), place.type, alignment)
    copy(frame, kept, place, ir.integer(place.type.size or 0))
    return kept


def load(frame: Frame, place: Place) -> Value:
    """An aggregate's value is an address with the type's natural alignment."""
    if types.is_aggregate(place.type):
        aligned = place.alignment >= place.type.natural_alignment
        return place.address if aligned else snapshot(frame, place).address
    if place.bitfield is None:
        return _access(frame, place, ir.type_of(place.type), None)
    field, bits = place.bitfield, _storage_bits(place.bitfield)
    storage = _access(frame, place, f"i{bits}", None)
    shifted = frame.out.value(storage.type, f"lshr {storage}, {field.shift}")
    return _widen(frame, place, shifted)


def store(frame: Frame, place: Place, value: Value) -> Value:
    """Returns what the object then holds."""
    out = frame.out
    if types.is_aggregate(place.type):
        source = Place(value, place.type, place.type.natural_alignment)
        copy(frame, place, source, ir.integer(place.type.size or 0))
        return value
    if place.bitfield is None:
        _access(frame, place, value.type, value)
        return value
    field, bits = place.bitfield, _storage_bits(place.bitfield)
    name, mask = f"i{bits}", (1 << (field.bits or 0)) - 1 << field.shift
    moved = out.value(name, f"shl {arithmetic.resize(frame, value, name, False)}, {field.shift}")
    inside = out.value(name, f"and {moved}, {ir.integer(mask, bits).text}")
    before = _access(frame, place, name, None)
    outside = out.value(name, f"and {before}, {ir.integer(~mask, bits).text}")
    _access(frame, place, name, out.value(name, f"or {inside}, {outside.text}"))
    return _widen(frame, place, value)


def copy(frame: Frame, target: Place, source: Place, size: Value) -> None:
    def copy_piece(offset: Value, length: Value) -> None:
        addresses = ", ".join(_aligned_at(frame, place, offset) for place in (target, source))
        frame.out.do(f"call void @llvm.memcpy.p0.p0.i64({addresses}, {length}, i1 false)")

    frame.module.declare("llvm.memcpy.p0.p0.i64", "void", ["ptr", "ptr", "i64", "i1"])
    _in_pieces(frame, size, copy_piece)


def clear(frame: Frame, target: Place, size: Value) -> None:
    def clear_piece(offset: Value, length: Value) -> None:
        if length == ir.integer(_PIECE):  # LLVM would merge neighbouring memsets again
            address = frame.out.value("ptr", f"getelementptr i8, {target.address}, {offset}")
            frame.out.do(f"store i{8 * _PIECE} 0, {address}, align {min(target.alignment, _PIECE)}")
        else:
            address_text = _aligned_at(frame, target, offset)
            frame.out.do(f"call void @llvm.memset.p0.i64({address_text}, i8 0, {length}, i1 false)")

    frame.module.declare("llvm.memset.p0.i64", "void", ["ptr", "i8", "i64", "i1"])
    _in_pieces(frame, size, clear_piece)


def _aligned_at(frame: Frame, place: Place, offset: Value) -> str:
    address = frame.out.value("ptr", f"getelementptr i8, {place.address}, {offset}")
    return f"ptr align {min(place.alignment, _PIECE)} {address.text}"


def _in_pieces(frame: Frame, size: Value, action: Callable[[Value, Value], None]) -> None:
    """Applies an action to offsets and lengths. LLVM moves 128 bytes or more one at a time."""
    out, piece = frame.out, ir.integer(_PIECE)
    if not size.text.isdigit() or int(size.text) < 2 * _PIECE:
        action(ir.integer(0), size)
        return
    end = int(size.text) // _PIECE * _PIECE
    if end <= _MOST_WITHOUT_A_LOOP:
        for start in range(0, end, _PIECE):
            action(ir.integer(start), piece)
    else:
        counter, again, done = out.alloca(8, 8), out.fresh("piece"), out.fresh("pieces")
        out.do(f"store i64 0, {counter}")
        out.start(again)
        offset = out.value("i64", f"load i64, {counter}")
        action(offset, piece)
        following = out.value("i64", f"add {offset}, {_PIECE}")
        out.do(f"store {following}, {counter}")
        out.branch(out.value("i1", f"icmp ult {following}, {end}"), again, done)
        out.start(done)
    action(ir.integer(end), ir.integer(int(size.text) - end))


def _access(frame: Frame, place: Place, name: str, value: Value | None) -> Value:
    """Loads, or stores `value`."""
    kind = "volatile " if "volatile" in place.type.qualifiers else ""
    where = f"{place.address}, align {place.alignment}"
    if value is None:
        return frame.out.value(name, f"load {kind}{name}, {where}")
    return frame.out.value("void", f"store {kind}{value}, {where}")


def _storage_bits(field: types.Field) -> int:
    """Only the bytes that hold the field are touched: its neighbours may be another thread's."""
    return -(-(field.shift + (field.bits or 0)) // 8) * 8


def _widen(frame: Frame, place: Place, value: Value) -> Value:
    assert place.bitfield
    narrow = arithmetic.resize(frame, value, f"i{place.bitfield.bits}", False)
    signed = isinstance(place.type, types.Integer) and place.type.signed
    return arithmetic.resize(frame, narrow, ir.type_of(place.type), signed)
