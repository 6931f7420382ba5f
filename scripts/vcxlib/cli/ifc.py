# SPDX-License-Identifier: GPL-2.0-or-later
"""The firmware's layouts, read from the kernel's mlx5_ifc.h."""

import math
import re
from typing import NamedTuple

from ..common.errors import VcxError

DEFINITION = re.compile(r"^(struct|union) mlx5_ifc_(\w+)_bits \{(.*?)^\};",
                        re.M | re.S)
MEMBER = re.compile(r"(?:u8|(?:struct|union) mlx5_ifc_(\w+)_bits)\s+(\w+)"
                    r"((?:\[\w*\])*)")


class Field(NamedTuple):
    """Offset and width are in bits."""

    name: str
    offset: int
    width: int

    def read(self, data: bytes) -> int:
        """Bytes that are missing count as zero, as they do for firmware."""
        end = math.ceil((self.offset + self.width) / 8)
        number = int.from_bytes(data[:end].ljust(end, b"\0"), "big")
        return number >> (8 * end - self.offset - self.width) & (
            (1 << self.width) - 1)


class Layouts:
    def __init__(self, header: str) -> None:
        text = re.sub(r"/\*.*?\*/", "", header, flags=re.S)
        self._definitions = {name: (kind, body) for kind, name, body
                             in DEFINITION.findall(text)}

    def __contains__(self, layout: str) -> bool:
        return layout in self._definitions

    def fields(self, layout: str, prefix: str = "",
               offset: int = 0) -> list[Field]:
        """Every bit is in one field.  A union is read as its first member
        of full size, and a list of open length is left out."""
        kind, body = self._definitions[layout]
        members: list[list[Field]] = []
        for declaration in filter(None, map(str.strip, body.split(";"))):
            if not (member := MEMBER.fullmatch(declaration)):
                raise VcxError(f"mlx5_ifc.h has a member '{declaration}', of "
                               "a form that vcx cannot read")
            inner, name, dimensions = member.groups()
            count = math.prod(int(each or "0", 0) for each in
                              re.findall(r"\[(\w*)\]", dimensions))
            if inner and not dimensions:
                members.append(self.fields(inner, f"{prefix}{name}.", offset))
            elif count:
                width = count * (self.bits(inner) if inner else 1)
                members.append([Field(prefix + name, offset, width)])
            else:
                continue
            if kind == "struct":
                offset += width_of(members[-1])
        if kind == "union":
            return max(members, key=width_of)
        return [field for member in members for field in member]

    def bits(self, layout: str) -> int:
        return width_of(self.fields(layout))


def width_of(fields: list[Field]) -> int:
    return sum(field.width for field in fields)
