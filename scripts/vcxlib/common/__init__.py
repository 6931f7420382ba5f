# SPDX-License-Identifier: GPL-2.0-or-later
"""Code that every form of the vcx command shares.

Runs on the host, in guests and on real hosts.  Imports no other subpackage.
"""
