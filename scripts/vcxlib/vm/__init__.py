# SPDX-License-Identifier: GPL-2.0-or-later
"""Starting guests, talking to them, and judging what they log.

Runs on the host, and trusts no guest.  May import common and build.
"""
