# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx survey --compare`: compare a card's survey with the emulator's."""

import json
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

from ..common import tables
from ..common.errors import VcxError, note, printable, unknown
from ..realhost.survey import STANDARD_OUTPUT, require_creatable, save
from ..vm.streams import to_stdout
from . import facts, survey_diff, survey_file, survey_model
from .survey_diff import Comparison, Row
from .survey_file import Survey

EXIT_DIFFERENT = 1
# More probes than this, left out for one reason, are only counted.
MOST_NAMED = 6


def identity(survey: Survey) -> dict[str, Any]:
    return {"vendor_part_id": survey.device_id, "firmware": survey.firmware,
            "driver": survey.driver, "kernel": survey.kernel,
            "link_layer": survey.link_layer, "active_mtu": survey.active_mtu}


def describe(survey: Survey) -> str:
    return (f"device {survey.device_id:#x}, firmware {survey.firmware}, "
            f"{survey.link_layer}, MTU {survey.active_mtu}, {survey.driver}"
            + (f" of Linux {survey.kernel}" if survey.kernel else ""))


def table(title: str, rows: Sequence[Row]) -> Iterator[str]:
    def cells(row: Row) -> list[str]:
        notes = [f"{word} {name}" for word, name in (
            ("known:", row.known), ("contradicts:", row.contradicts)) if name]
        return [row.where, row.field, facts.spell(row.field, row.card),
                facts.spell(row.field, row.model), "; ".join(notes)]

    if rows:
        yield from ("", title)
        yield from tables.lines(["WHERE", "FIELD", "CARD", "MODEL", "NOTE"],
                                map(cells, rows))


def omissions(result: Comparison) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in result.not_compared.items():
        by_reason.setdefault(reason, []).append(name)
    if by_reason:
        yield from ("", "Not compared:")
    for reason, names in by_reason.items():
        yield (f"{len(names)} probes" if len(names) > MOST_NAMED
               else ", ".join(names)) + f": {reason}"


def as_text(card: Survey, model: Survey, name: str,
            result: Comparison) -> Iterator[str]:
    yield f"card:  {describe(card)}"
    yield f"model: {describe(model)} ({name})"
    yield from table("Differences:", result.differences)
    # Durations differ for every probe, so only --json lists them.
    yield from table("Matters of timing, which do not count:", [
        row for row in result.timing
        if row.field != "ms" or row.known or row.contradicts])
    yield from omissions(result)
    known = sum(bool(row.known) for row in result.differences)
    yield ""
    yield (f"{len(result.differences)} of {result.compared} values differ"
           + (f"; docs/fidelity.md accounts for {known}" if known else ""))


def as_json(card: Survey, model: Survey, profile: str | None,
            result: Comparison) -> str:
    return json.dumps({
        "card": identity(card), "model": identity(model), "profile": profile,
        "compared": result.compared,
        "differences": [row._asdict() for row in result.differences],
        "timing": [row._asdict() for row in result.timing],
        "not_compared": result.not_compared}, indent=2)


def survey_the_model(card: Survey, profile: str, options: Namespace) -> Survey:
    if options.output == STANDARD_OUTPUT:
        raise VcxError("with --compare, --output needs the name of a file")
    if options.output:
        require_creatable(options.output)
    note(f"surveying the profile {profile} under {card.driver}; a whole "
         "survey takes some minutes")
    text = survey_model.take(card, profile)
    if options.output:
        save(text, options.output)
    return survey_file.parse(text.encode())


def compare(options: Namespace) -> int:
    if options.profile not in (None, *survey_model.profiles()):
        raise unknown("profile", options.profile, survey_model.profiles())
    card = survey_file.read(options.compare)
    if not card.pages and all("skipped" in fields
                              for fields in card.probes.values()):
        raise VcxError(f"{options.compare}: the survey has nothing to compare")
    profile = options.profile or survey_model.nearest_profile(card)
    model = (survey_file.read(options.against) if options.against
             else survey_the_model(card, profile, options))
    result = survey_diff.compare(card, model, profile,
                                 survey_diff.find_layouts())
    if options.json:
        print(as_json(card, model, None if options.against else profile,
                      result))
    else:
        name = str(options.against or f"profile {profile}")
        for line in as_text(card, model, name, result):
            to_stdout(f"{printable(line)}\n".encode())
    return EXIT_DIFFERENT if result.differences else 0
