# SPDX-License-Identifier: GPL-2.0-or-later
"""Numbers, sizes, durations and users, in the forms that people type."""

import contextlib
import grp
import math
import pwd
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from fractions import Fraction

NUMBER = r"(\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})"
SIZE = re.compile(rf"{NUMBER} ?(b|[kmgt](?:i?b|i)?)?", re.ASCII | re.I)
SPAN = re.compile(rf"{NUMBER} ?([a-z]+) ?", re.ASCII)
# As in QEMU, GB is GiB.
SHIFTS = {"b": 0, "k": 10, "m": 20, "g": 30, "t": 40}
SECONDS = {word: length for words, length in (
    ("ms msec", 0.001), ("s sec secs second seconds", 1),
    ("m min mins minute minutes", 60), ("h hr hrs hour hours", 3600),
    ("d day days", 86400)) for word in words.split()}
# The next higher ID is -1, which means "no change" to the kernel.
HIGHEST_ID = 2**32 - 2


def between(low: int, high: int) -> Callable[[str], int]:
    def convert(word: str) -> int:
        if not (word.isdecimal() and low <= int(word) <= high):
            raise ArgumentTypeError(
                f"'{word}' is not a number from {low} to {high}")
        return int(word)
    return convert


def size(word: str, bare_unit: str) -> int | None:
    """Return the bytes in a word such as 512M, 4GB, 4GiB or 1.5g."""
    if not (match := SIZE.fullmatch(word)):
        return None
    unit = (match[2] or bare_unit)[0].lower()
    count = math.ceil(Fraction(match[1]) * (1 << SHIFTS[unit]))
    return count if count < 2**63 else None


def duration(word: str) -> float | None:
    """Return the seconds in a word such as 90, 5m or 1h30m."""
    with contextlib.suppress(ValueError):
        return float(word) if 0 <= float(word) < math.inf else None
    spans = SPAN.findall(word.lower())
    if not spans or SPAN.sub("", word.lower()) \
            or any(unit not in SECONDS for _, unit in spans):
        return None
    return sum(float(number) * SECONDS[unit] for number, unit in spans)


def numeric_id(word: str) -> int | None:
    is_id = re.fullmatch(r"[0-9]{1,10}", word) and int(word) <= HIGHEST_ID
    return int(word) if is_id else None


def user(word: str) -> pwd.struct_passwd:
    with contextlib.suppress(KeyError):
        return pwd.getpwnam(word)
    if (uid := numeric_id(word)) is None:
        raise ArgumentTypeError(f"'{word}' is neither a number nor a user of "
                                "this host, such as root or nobody")
    with contextlib.suppress(KeyError):
        return pwd.getpwuid(uid)
    return pwd.struct_passwd((f"user{uid}", "x", uid, uid, "", "", ""))


def group(word: str) -> int:
    with contextlib.suppress(KeyError):
        return grp.getgrnam(word).gr_gid
    if (gid := numeric_id(word)) is None:
        raise ArgumentTypeError(f"'{word}' is neither a number nor a group of "
                                "this host")
    return gid


def account(word: str) -> pwd.struct_passwd:
    """Take USER or USER:GROUP, each a name or a number."""
    name, colon, group_name = word.partition(":")
    found = user(name)
    gid = group(group_name) if colon else found.pw_gid
    return pwd.struct_passwd((*found[:3], gid, *found[4:]))
