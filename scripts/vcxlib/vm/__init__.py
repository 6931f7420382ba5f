# SPDX-License-Identifier: GPL-2.0-or-later
"""Start guests, talk to them, and check their logs for trouble.

Runs on the host, and trusts no guest.  May import common and build.
"""
