# SPDX-License-Identifier: GPL-2.0-or-later
"""Reading the manual's tables, to compare them with the code."""

import re

from support.manual import tables
from vcxlib.build.paths import SOURCE

DOCS = SOURCE / "docs"


def rows(page, *headings):
    """Return the rows of all the page's tables that have these headings."""
    found = [dict(zip(head, row)) for head, body in tables(page)
             if set(head) >= set(headings) for row in body]
    assert found, f"{page} has no table with the headings {headings}"
    return found


def quoted(text):
    """Return the words that are in backticks."""
    return re.findall(r"`([^`]+)`", text)


def names(page, heading):
    """Return the words in backticks in all columns with this heading."""
    return {name for row in rows(page, heading)
            for name in quoted(row[heading])}
