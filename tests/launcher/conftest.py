# SPDX-License-Identifier: GPL-2.0-or-later

import pytest


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """vcx shares the current folder, so give each test an empty one."""
    monkeypatch.chdir(tmp_path)
