# SPDX-License-Identifier: GPL-2.0-or-later
"""Read a survey file, which is untrusted and may be mangled by mail.

Every release must read every earlier version.  docs/survey.md has the format.
"""

import dataclasses
import json
import math
import sys
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from ..common.errors import VcxError, printable
from ..realhost import OURS, STOCK
from ..realhost.capabilities import KEPT_BYTES, PAGES

FORMAT = "vcx-survey"
VERSION = 1
# A hundred times the size of a usual survey.
LARGEST_FILE = 4 << 20
# Nesting: a probe's fields, and a table of counters among them.
DEEPEST_PROBE = 2

# A probe's fields and their values; or a fact's, and what they must be.
Fields = dict[str, Any]
T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Survey:
    device_id: int
    firmware: str
    active_mtu: int
    loopback: bool
    probes: dict[str, Fields]
    # The program vcx-survey alone reports none of the rest.
    driver: str
    link_layer: str
    kernel: str
    pages: dict[str, bytes]
    why_no_pages: str


def damaged(why: str) -> NoReturn:
    raise VcxError(f"the survey is damaged: {printable(why)}")


def unfolded(text: str) -> str:
    """A mailer breaks a long line at a space."""
    return " ".join(text.split())


def make_object(pairs: list[tuple[str, Any]]) -> Fields:
    fields: Fields = {}
    for name, value in pairs:
        if name in fields:
            damaged(f"it has '{name}' twice in one place")
        fields[name] = unfolded(value) if isinstance(value, str) else value
    return fields


def find_json(data: bytes) -> Any:
    """Skip text around the JSON, such as a greeting or a code fence."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=make_object)
    text = data.decode(json.detect_encoding(data), errors="replace")
    # Web pages turn indentation into non-breaking spaces.
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    if FORMAT not in text or "{" not in text:
        raise VcxError(f"this is not a report of {FORMAT}" if text.strip()
                       else "it is empty")
    try:
        value, end = decoder.raw_decode(text, text.index("{"))
    except (ValueError, RecursionError) as error:
        damaged(f"it is not JSON, or is cut short: {error}")
    if f'"{FORMAT}"' in text[end:]:
        raise VcxError("another survey follows the first; give each a file")
    # As when a lost line has ended the outermost object too early.
    if '":' in text[end:] or text[end:].lstrip().startswith((",", "}")):
        damaged("its braces do not match")
    return value


def member(fields: Fields, name: str, kind: type[T],
           default: T | None = None) -> T:
    value = fields.get(name, default)
    if type(value) is not kind:
        damaged(f"'{name}' is " + ("of the wrong type" if name in fields
                                   else "missing"))
    return value


def check_fields(fields: Fields, depth: int = DEEPEST_PROBE) -> Fields:
    for name, value in fields.items():
        if isinstance(value, dict) and depth > 1:
            check_fields(value, depth - 1)
        elif not (isinstance(value, int | str)
                  or isinstance(value, float) and math.isfinite(value)):
            damaged(f"'{name}' is neither a number nor text")
    return fields


def read_page(section: Fields, name: str) -> bytes:
    try:
        data = bytes.fromhex("".join(member(section, name, list)))
    except (TypeError, ValueError):
        damaged(f"the capability page '{name}' is not hexadecimal")
    if len(data) != KEPT_BYTES:
        damaged(f"the capability page '{name}' has {len(data)} bytes, not "
                f"{KEPT_BYTES}")
    return data


def check_version(record: Fields) -> None:
    if record.get("format") != FORMAT:
        raise VcxError(f"this is not a report of {FORMAT}")
    version = member(record, "version", int)
    if version > VERSION:
        raise VcxError(f"the survey has version {version}, and this vcx reads "
                       f"none after {VERSION}; use a later vcx")
    if version < 1:
        damaged(f"there is no version {version}")


def parse(data: bytes) -> Survey:
    record = find_json(data)
    check_version(record)
    probes = member(record, "probes", dict)
    pages = member(record, "capability_pages", dict, {})
    driver = member(record, "driver", str, STOCK)
    if driver not in (STOCK, OURS):
        damaged(f"there is no driver '{driver}'")
    return Survey(
        device_id=member(record, "vendor_part_id", int),
        firmware=member(record, "firmware", str),
        active_mtu=member(record, "active_mtu", int),
        loopback=member(record, "loopback", bool),
        probes={name: check_fields(member(probes, name, dict))
                for name in probes},
        driver=driver,
        link_layer=member(record, "link_layer", str, "Ethernet"),
        kernel=member(member(record, "host", dict, {}), "kernel", str, ""),
        pages={name: read_page(pages, name) for name in PAGES
               if name in pages},
        why_no_pages=member(pages, "skipped", str, "it has none"))


def read(path: Path) -> Survey:
    is_input = str(path) == "-"
    with sys.stdin.buffer if is_input else path.open("rb") as file:
        data = file.read(LARGEST_FILE + 1)
    try:
        if len(data) > LARGEST_FILE:
            raise VcxError("larger than any survey (over "
                           f"{LARGEST_FILE >> 20} MiB)")
        return parse(data)
    except VcxError as error:
        raise VcxError(f"{'standard input' if is_input else path}: {error}"
                       ) from None
