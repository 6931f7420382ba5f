# SPDX-License-Identifier: GPL-2.0-or-later
"""Reading the manual's tables, to compare them with the code."""

import re

from vcxlib.build.paths import SOURCE

DOCS = SOURCE / "docs"


def tables(page):
    """Yield each table of a page as a list of rows, keyed by heading."""
    for text in re.findall(r"(?m)(?:^\|.*\n)+", (DOCS / page).read_text()):
        headings, _, *lines = (
            [cell.strip() for cell in line.split("|")[1:-1]]
            for line in text.splitlines())
        yield [dict(zip(headings, line)) for line in lines]


def rows(page, *headings):
    """Return the rows of all the page's tables that have these headings."""
    found = [row for table in tables(page) for row in table
             if row.keys() >= set(headings)]
    assert found, f"{page} has no table with the headings {headings}"
    return found


def quoted(text):
    """Return the words that are in backticks."""
    return re.findall(r"`([^`]+)`", text)


def names(page, heading):
    """Return the words in backticks in all columns with this heading."""
    return {name for row in rows(page, heading)
            for name in quoted(row[heading])}
