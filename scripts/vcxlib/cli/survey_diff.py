# SPDX-License-Identifier: GPL-2.0-or-later
"""How the survey of a card differs from that of its model."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..build.paths import CACHE
from ..realhost import OURS
from ..realhost.capabilities import KEPT_BYTES, PAGES
from . import facts
from .ifc import Field, Layouts
from .survey_file import Fields, Survey

HEADER = "usr/src/*/include/linux/mlx5/mlx5_ifc.h"
DWORD_BITS = 32
TIMINGS = "registration-times"
COUNTER_NAMES = "counter-names"
TABLES_OF_COUNTERS = ("counters.", "peer_counters.")
# These fields say how far a transfer got before it was stopped.
RACES = {("move-to-err-during-write", "status"),
         ("move-to-err-during-write", "vendor_err"),
         ("move-to-err-during-write", "placed")}


class Row(NamedTuple):
    # A probe, or "page:" and the name of a capability page.
    where: str
    field: str
    # None if that survey lacks the field.
    card: Any
    model: Any
    # The ID of the difference in facts.toml that accounts for it.
    known: str | None = None
    # The ID of the fact by which a card should have answered otherwise.
    contradicts: str | None = None


@dataclasses.dataclass
class Comparison:
    differences: list[Row] = dataclasses.field(default_factory=list)
    # Two surveys of one adapter can differ in these.
    timing: list[Row] = dataclasses.field(default_factory=list)
    # The reason why a probe was not compared, by probe.
    not_compared: dict[str, str] = dataclasses.field(default_factory=dict)
    compared: int = 0


def flatten(probe: str, fields: Fields) -> Fields:
    if probe == COUNTER_NAMES:
        return dict.fromkeys(str(fields.get("names", "")).split(), True)
    flat: Fields = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{inner}": each for inner, each in value.items()}
        else:
            flat[name] = value
    return flat


def probe_rows(probe: str, card: Survey, model: Survey) -> Iterator[Row]:
    ours, theirs = (flatten(probe, each.probes[probe])
                    for each in (card, model))
    for field in ours | theirs:
        if card.loopback != model.loopback and (
                field.partition(".")[0] in facts.ONLY_BETWEEN_NODES):
            continue
        # A table omits the counters that have not changed.
        absent = (False if probe == COUNTER_NAMES else
                  0 if field.startswith(TABLES_OF_COUNTERS) else None)
        yield Row(probe, field, ours.get(field, absent),
                  theirs.get(field, absent))


class Judge:
    """Matches a row with the facts and known differences in facts.toml."""

    def __init__(self, card: Survey, profile: str) -> None:
        self._catalogue = facts.read_catalogue()
        self._driver = "vcx" if card.driver == OURS else "mlx5"
        self._profile = profile

    def _expectations(self, row: Row) -> dict[str, Any]:
        """What a card should give, by fact."""
        name, _, counter = row.field.partition(".")
        return {fact.id: fact.answer[name].get(counter, 0) if counter
                else fact.answer[name] for fact in self._catalogue.facts
                if fact.probe == row.where and name in fact.answer
                and bool(counter) == (f"{name}." in TABLES_OF_COUNTERS)
                and (self._profile in fact.models or not fact.models)}

    def _known(self, row: Row) -> facts.Difference | None:
        return next((each for each in self._catalogue.differences
                     for fact in self._expectations(row)
                     if each.driver in ("", self._driver)
                     and row.field in each.fields.get(fact, [])), None)

    def explain(self, row: Row) -> Row:
        known = self._known(row)
        # Under vcx_ib a card has that driver's differences too.
        wrong = (fact for fact, expected in self._expectations(row).items()
                 if not (facts.matches(row.card, expected)
                         or row.card is None or known and known.driver))
        return row._replace(known=known.id if known else None,
                            contradicts=next(wrong, None))

    def is_matter_of_timing(self, row: Row) -> bool:
        known = self._known(row)
        ranges = [each for each in self._expectations(row).values()
                  if facts.is_range(each)]
        return (row.where == TIMINGS or row.field == "ms"
                or (row.where, row.field) in RACES
                or bool(known and known.varies)
                or row.field.startswith(TABLES_OF_COUNTERS) and any(
                    facts.meets(row.card, each)
                    and facts.meets(row.model, each) for each in ranges))


def find_layouts() -> Layouts | None:
    """Use the longest mlx5_ifc.h at hand, which names the most fields."""
    headers = [*Path("/").glob(HEADER), *CACHE.glob(f"*guest-*/tree/{HEADER}")]
    if not headers:
        return None
    longest = max(headers, key=lambda path: path.stat().st_size)
    return Layouts(longest.read_text(errors="replace"))


def fields_of(page: str, layouts: Layouts | None) -> Iterator[Field]:
    """Report unnamed bits by their offset, at most a dword at a time."""
    end, named = 8 * KEPT_BYTES, []
    if layouts and PAGES[page].layout in layouts:
        named = [field for field in layouts.fields(PAGES[page].layout)
                 if "reserved" not in field.name and field.offset < end]
    offset = 0
    for field in [*named, Field("", end, 0)]:
        while offset < field.offset:
            width = min(field.offset - offset,
                        DWORD_BITS - offset % DWORD_BITS)
            yield Field(f"bits_{offset:#x}_to_{offset + width - 1:#x}", offset,
                        width)
            offset += width
        if field.width:
            yield field
        offset += field.width


def page_rows(card: Survey, model: Survey,
              layouts: Layouts | None) -> Iterator[Row]:
    for page in PAGES:
        # A survey leaves out a page that is all zero.
        ours, theirs = (each.pages.get(page, b"") for each in (card, model))
        if ours or theirs:
            for field in fields_of(page, layouts):
                yield Row(f"page:{page}", field.name, field.read(ours),
                          field.read(theirs))


def obstacle(probe: str, card: Survey, model: Survey) -> str:
    for name, survey in ("card", card), ("model", model):
        if probe not in survey.probes:
            return f"the {name}'s survey does not have it"
        if "skipped" in survey.probes[probe]:
            return f"on the {name}, {survey.probes[probe]['skipped']}"
    return ""


def compare(card: Survey, model: Survey, profile: str,
            layouts: Layouts | None) -> Comparison:
    result, judge = Comparison(), Judge(card, profile)
    rows: list[Row] = []
    for probe in card.probes | model.probes:
        if reason := obstacle(probe, card, model):
            result.not_compared[probe] = reason
        else:
            rows += probe_rows(probe, card, model)
    if card.pages and model.pages:
        rows += page_rows(card, model, layouts)
    else:
        result.not_compared["capability pages"] = (
            f"in the model's survey, {model.why_no_pages}" if card.pages
            else f"in the card's survey, {card.why_no_pages}")

    result.compared = len(rows)
    for row in rows:
        if row.card != row.model:
            (result.timing if judge.is_matter_of_timing(row)
             else result.differences).append(judge.explain(row))
    return result
