"""Loads, stores and copies, of bit-fields and misaligned members too."""

from __future__ import annotations

from dataclasses import dataclass
from math import gcd

from omp2ptx.codegen import arithmetic, ir
from omp2ptx.codegen.frame import Frame
from omp2ptx.codegen.ir import Value
from omp2ptx.frontend import types

DEVICE_SCOPE = 'syncscope("device")'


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
    return Place(
        frame.out.offset(whole.address, offset), type_, gcd(whole.alignment, offset), bitfield
    )


def load(frame: Frame, place: Place) -> Value:
    if types.is_aggregate(place.type):
        if place.alignment >= place.type.alignment:
            return place.address
        aligned = Place(frame.temporary(place.type), place.type, place.type.alignment)
        copy(frame, aligned, place, ir.integer(place.type.size or 0))
        return aligned.address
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
        copy(
            frame,
            place,
            Place(value, place.type, place.type.alignment),
            ir.integer(place.type.size or 0),
        )
        return value
    if place.bitfield is None:
        _access(frame, place, value.type, value)
        return value
    field, bits = place.bitfield, _storage_bits(place.bitfield)
    name, mask = f"i{bits}", (1 << (field.bits or 0)) - 1 << field.shift
    moved = out.value(name, f"shl {arithmetic.resize(frame, value, name, False)}, {field.shift}")
    inside = out.value(name, f"and {moved}, {ir.integer(mask, bits).text}")
    outside = out.value(
        name, f"and {_access(frame, place, name, None)}, {ir.integer(~mask, bits).text}"
    )
    _access(frame, place, name, out.value(name, f"or {inside}, {outside.text}"))
    return _widen(frame, place, value)


def copy(frame: Frame, target: Place, source: Place, size: Value) -> None:
    frame.module.declare("llvm.memcpy.p0.p0.i64", "void", ["ptr", "ptr", "i64", "i1"])
    addresses = ", ".join(
        f"ptr align {place.alignment} {place.address.text}" for place in (target, source)
    )
    frame.out.do(f"call void @llvm.memcpy.p0.p0.i64({addresses}, {size}, i1 false)")


def clear(frame: Frame, target: Place, size: Value) -> None:
    frame.module.declare("llvm.memset.p0.i64", "void", ["ptr", "i8", "i64", "i1"])
    frame.out.do(
        f"call void @llvm.memset.p0.i64(ptr align {target.alignment} {target.address.text}, i8 0, {size}, i1 false)"
    )


def _access(frame: Frame, place: Place, name: str, value: Value | None) -> Value:
    """Loads, or stores `value`."""
    kind, order = "volatile " if "volatile" in place.type.qualifiers else "", ""
    is_atomic = "_Atomic" in place.type.qualifiers and not isinstance(place.type, types.Complex)
    if is_atomic:
        kind, order = "atomic ", f" {DEVICE_SCOPE} seq_cst"
    where = f"{place.address}{order}, align {place.alignment}"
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
