# SPDX-License-Identifier: GPL-2.0-or-later
"""Everything that is fetched or compiled before a guest can boot.

Runs on the host, also under meson.  May import common.
"""
