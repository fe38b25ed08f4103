"""Places the members of a struct or union as gcc does on 64-bit Linux."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from omp2ptx.frontend.types import Field, Layout, Record, RecordDefinition, Type


@dataclass(frozen=True)
class Member:
    name: str | None
    type: Type
    bits: int | None = None
    packed: bool = False
    aligned: int = 0


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def lay_out(members: Sequence[Member], is_union: bool, aligned: int = 0, pack: int = 0) -> Layout:
    """`aligned` is the record's attribute, and `pack` the limit that `#pragma pack` sets."""
    fields = []
    end = position = 0  # in bits
    record_alignment = max(aligned, 1)
    for member in members:
        position = 0 if is_union else position
        natural = member.type.alignment
        alignment = _limited(max(1 if member.packed else natural, member.aligned), pack)
        if member.bits is None:
            position = round_up(position, 8 * alignment)
            fields.append(Field(member.name, member.type, position // 8, alignment=alignment))
            position += 8 * (member.type.size or 0)
        elif member.bits == 0:
            position = round_up(position, 8 * max(natural, member.aligned))
        else:
            position, alignment = _place_bits(member, member.bits, position, pack)
            if member.name:
                offset, shift = divmod(position, 8)
                fields.append(Field(member.name, member.type, offset, member.bits, shift))
            position += member.bits
        if member.name or member.bits is None:
            record_alignment = max(record_alignment, alignment)
        end = max(end, position)
    return Layout(tuple(fields), round_up(end, 8 * record_alignment) // 8, record_alignment)


def _limited(alignment: int, pack: int) -> int:
    return min(alignment, pack or alignment)


def _place_bits(member: Member, bits: int, position: int, pack: int) -> tuple[int, int]:
    """Where a bit-field starts, and the alignment that it asks of its record."""
    natural, size = member.type.alignment, member.type.size or 0
    is_plain = bits in (8, 16, 32, 64, 128) and position % bits == 0 and not member.packed
    own = max(member.aligned, bits // 8 * is_plain)
    if own:
        position = round_up(position, 8 * _limited(own, pack))
    straddles = position % (8 * natural) + bits > size // natural * 8 * natural
    if straddles and not (is_plain or member.packed or pack):
        position = round_up(position, 8 * natural)
    return position, _limited(max(1 if member.packed and not pack else natural, own), pack)


def struct_of(tag: str, members: Sequence[tuple[str, Type]]) -> Record:
    """A struct that the compiler makes for its own use."""
    layout = lay_out([Member(name, type_) for name, type_ in members], is_union=False)
    return Record(RecordDefinition("struct", tag, layout))
