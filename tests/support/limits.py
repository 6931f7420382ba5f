# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests need to know of reach-limits."""

import re

from vcxlib.build.paths import SOURCE

# These take gigabytes and minutes each, so they are left to the suite soak.
COUNTS = re.findall(r"(max_\w+), \w+, LARGE",
                    (SOURCE / "tests/programs/reach-limits.c").read_text())
assert COUNTS
REACHED = r"^(\w+): (\d+) reached$"
