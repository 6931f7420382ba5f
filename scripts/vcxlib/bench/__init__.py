# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx bench`: each figure beside its baseline, from the same run.

Runs on the host.  May import common, build and vm.
"""
