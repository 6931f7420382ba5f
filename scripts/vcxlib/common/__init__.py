# SPDX-License-Identifier: GPL-2.0-or-later
"""What every form of vcx shares.

Runs on the host, in guests and on real hosts.  Imports no other folder.
"""
