# SPDX-License-Identifier: GPL-2.0-or-later
"""More output than 32 bits can count, and than the guest has memory."""

from support.volume import check_output_of


def test_gigabytes_of_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_output_of(mib=5 << 10)
