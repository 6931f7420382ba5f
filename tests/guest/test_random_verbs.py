# SPDX-License-Identifier: GPL-2.0-or-later
"""A short run of random verbs.  The soak suite has a long one."""

from support.random_verbs import stress


def test_random_verbs(debug_guest):
    stress(debug_guest, rebinds=1)
