# SPDX-License-Identifier: GPL-2.0-or-later
"""The vcx command.  docs/architecture.md has a map of these modules."""
