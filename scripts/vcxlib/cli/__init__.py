# SPDX-License-Identifier: GPL-2.0-or-later
"""The verbs and options of the vcx command.

Runs on the host.  May import every subpackage except agent.
"""
