# SPDX-License-Identifier: GPL-2.0-or-later
"""The vcx command.  docs/building.md has a map of these modules."""
