# SPDX-License-Identifier: GPL-2.0-or-later
"""How two recordings differ, and which differences a list accounts for."""

import collections
import re
from fnmatch import fnmatchcase
from typing import NamedTuple

# The core repeats these when it likes, so neither step nor number counts.
QUERY = re.compile(r"QUERY_|ACCESS_REG|MAD_IFC")
ANY_STEP = "any step"
# Here two threads send at once, so order does not count.
CONCURRENT = {"NVMe", "IPoIB", "IPoIB: unload"}

# Fields that differ between two runs of one driver, by step.  Of the first
# group it still counts whether they are zero.
UNPREDICTABLE = {"*": ["*.dbr_addr", "*.db_record_addr_?", "*.fault_token*",
                       "*.wq_number"],
                 "NVMe": ["mkc.start_addr", "*.udp_sport"]}
RANDOM = {"*": ["mkc.mkey_7_0"], "NVMe": ["*_psn", "*.flow_label"]}


class Difference(NamedTuple):
    step: str
    message: str
    field: str
    mlx5: str
    vcx: str

    def __str__(self):
        return (f"[{self.step}] {self.message}: {self.field} is {self.mlx5} "
                f"under mlx5_ib, {self.vcx} under vcx_ib")


def matches(text, patterns):
    return any(fnmatchcase(text, each) for each in listed(patterns))


def listed(value):
    return value if isinstance(value, list) else [value]


def is_among(table, step, field):
    return any(matches(step, steps) and matches(field, fields)
               for steps, fields in table.items())


def by_step_and_name(recording):
    groups = collections.defaultdict(list)
    for step, messages in recording.steps.items():
        for name, fields in messages:
            groups[ANY_STEP if QUERY.match(name) else step, name].append({
                field: "set" if is_among(UNPREDICTABLE, step, field)
                else value for field, value in fields.items()
                if not is_among(RANDOM, step, field)})
    return groups


def values(messages, field):
    """The distinct values, such as "0x1 | 0x20"."""
    found = {fields.get(field, 0) for fields in messages}
    return " | ".join(sorted(each if isinstance(each, str) else f"{each:#x}"
                             for each in found))


def order(recording, step, names):
    return ", ".join(dict.fromkeys(
        name for name, _ in recording.steps[step] if name in names))


def differences(mlx5, vcx):
    """Messages of one name and step are compared as a group."""
    theirs, ours = by_step_and_name(mlx5), by_step_and_name(vcx)
    pairs = []
    for key in {**theirs, **ours}:
        both = theirs.get(key, []), ours.get(key, [])
        count = bool if key[0] == ANY_STEP else len
        pairs.append((*key, "count", *(f"{count(each):d}" for each in both)))
        if all(both):
            pairs += [(*key, field, *(values(each, field) for each in both))
                      for field in sorted(set().union(*both[0], *both[1]))]
    for step in sorted(mlx5.steps.keys() - CONCURRENT):
        shared = {name for where, name in theirs.keys() & ours.keys()
                  if where == step}
        pairs.append((step, "all", "order", order(mlx5, step, shared),
                      order(vcx, step, shared)))
    return [each for each in map(Difference._make, pairs)
            if each.mlx5 != each.vcx]


def covered_by(entry, found):
    return [each for each in found if all(
        matches(getattr(each, part), entry[part])
        for part in Difference._fields)]


def judge(found, entries, optional=()):
    """Return a line for each difference that no entry covers, and for each
    pattern that covers none, unless its entry is optional."""
    problems = []
    covered = {each for entry in optional for each in covered_by(entry, found)}
    for entry in entries:
        own = covered_by(entry, found)
        covered.update(own)
        problems += [
            f"stale: {part} '{pattern}' of '{entry['name']}'"
            for part in Difference._fields for pattern in listed(entry[part])
            if not any(matches(getattr(each, part), pattern) for each in own)]
        if not entry.get("reason"):
            problems.append(f"no reason for '{entry['name']}'")
    return problems + [f"unlisted: {each}" for each in found
                       if each not in covered]
