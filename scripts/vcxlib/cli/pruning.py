# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx cache`: show what the cache holds, and prune it."""

import datetime
import json
import math
from argparse import SUPPRESS, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING

from ..build import inventory, usage
from ..build.inventory import Entry
from ..build.paths import CACHE
from ..common.errors import note, printable
from ..common.parser import describe
from ..common.tables import table

if TYPE_CHECKING:
    from ..common.parser import Verbs

USUAL_DAYS = 30
# There can be hundreds of these, so the table has one row for each kind.
NUMEROUS = {"saved": "saved guests", "log": "logs of runs"}


def days(word: str) -> float:
    try:
        count = float(word.lower().removesuffix("s").removesuffix("day")
                      .removesuffix("d"))
    except ValueError:
        count = math.nan
    if not count >= 0:
        raise ArgumentTypeError(f"'{word}' is not a number of days")
    return count


def mebibytes(size: int) -> str:
    return f"{math.ceil(size / (1 << 20))} MiB"


def name_of(entry: Entry) -> str:
    return printable(str(entry.path.relative_to(CACHE)))


def date_of(used: float) -> str:
    return datetime.date.fromtimestamp(used).isoformat()


def rows_of(sized: list[tuple[Entry, int]]) -> list[list[str]]:
    rows = [[name_of(entry), mebibytes(size), date_of(entry.used),
             entry.reason or "-", entry.what or "-"]
            for entry, size in sized if entry.kind not in NUMEROUS]
    for kind, what in NUMEROUS.items():
        if group := [each for each in sized if each[0].kind == kind]:
            pruned = sum(bool(entry.reason) for entry, _ in group)
            rows.append([
                group[0][0].path.parent.name,
                mebibytes(sum(size for _, size in group)),
                date_of(max(entry.used for entry, _ in group)),
                f"{pruned} of them" if pruned else "-",
                f"{what}: {len(group)}"])
    return rows


def show(options: Namespace) -> None:
    entries = inventory.entries(USUAL_DAYS)
    sized = list(zip(entries, inventory.sizes(entries)))
    if options.json:
        print(json.dumps([
            {"path": str(entry.path), "kind": entry.kind, "what": entry.what,
             "bytes": size, "used": int(entry.used), "prune": entry.reason}
            for entry, size in sized], indent=2))
        return
    if sized:
        print(table(["ENTRY", "SIZE", "USED", "PRUNE", "WHAT"],
                    rows_of(sized)))
    spare = sum(size for entry, size in sized if entry.reason)
    print(f"{CACHE} holds {mebibytes(sum(size for _, size in sized))}; "
          f"'vcx cache prune' would remove {mebibytes(spare)}")


def prune(options: Namespace) -> int:
    """An entry that cannot be removed does not stop the others' removal."""
    entries = [entry for entry in inventory.entries(options.older_than)
               if options.all or entry.reason]
    freed = status = 0
    did = "would remove" if options.dry_run else "removed"
    for entry, size in zip(entries, inventory.sizes(entries)):
        try:
            with inventory.claiming(entry) as is_free:
                if is_free and not options.dry_run:
                    usage.remove(entry.path)
        except FileNotFoundError:
            continue
        except OSError as error:
            note(f"cannot remove {name_of(entry)}: {describe(error)}")
            status = 1
            continue
        freed += size if is_free else 0
        print(f"{did} {name_of(entry)}" if is_free else
              f"kept {name_of(entry)}, which a running vcx is using")
    print(f"{did} {mebibytes(freed)} in all")
    return status


def add_verbs(verbs: "Verbs") -> None:
    summary = "show what the cache holds, or prune it"
    cache = verbs.add_parser("cache", help=summary, description=summary)
    cache.set_defaults(handler=show)
    actions = cache.add_verbs(required=False)
    listing = actions.add_parser("list", aliases=["show"],
                                 help="list the entries (the default)")
    for each, default in (cache, False), (listing, SUPPRESS):
        each.add_argument("--json", action="store_true", default=default,
                          help="print a list of objects")

    summary = "remove downloads, and what is superseded, unfinished or unused"
    verb = actions.add_parser("prune", help=summary, description=summary)
    verb.add_argument("--all", action="store_true",
                      help="remove everything that no running vcx is using")
    verb.add_argument("--older-than", metavar="DAYS", type=days,
                      default=USUAL_DAYS, help="count an entry as unused "
                      f"after this many days (default: {USUAL_DAYS})")
    verb.add_argument("-n", "--dry-run", action="store_true",
                      help="only say what would be removed")
    verb.set_defaults(handler=prune)
