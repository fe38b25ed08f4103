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
        alignment = max(1 if member.packed else natural, member.aligned)
        alignment = min(alignment, pack or alignment)
        size = 8 * (member.type.size or 0)
        if member.bits is None:
            position = round_up(position, 8 * alignment)
            fields.append(Field(member.name, member.type, position // 8))
            position += size
        elif member.bits == 0:
            position = round_up(position, 8 * natural)
        else:
            straddles = position % (8 * natural) + member.bits > size
            if member.aligned or (straddles and not member.packed and not pack):
                position = round_up(position, 8 * (member.aligned or alignment))
            if member.name:
                fields.append(
                    Field(member.name, member.type, position // 8, member.bits, position % 8)
                )
            position += member.bits
        if member.name or member.bits is None:
            record_alignment = max(record_alignment, alignment)
        end = max(end, position)
    return Layout(tuple(fields), round_up(end, 8 * record_alignment) // 8, record_alignment)


def struct_of(tag: str, members: Sequence[tuple[str, Type]]) -> Record:
    """A struct that the compiler makes for its own use."""
    layout = lay_out([Member(name, type_) for name, type_ in members], is_union=False)
    return Record(RecordDefinition("struct", tag, layout))
