# SPDX-License-Identifier: GPL-2.0-or-later
"""No verb of vcx_ib refuses without a reason."""

import re

from vcxlib.build.paths import DRIVER

ERRNO = re.compile(r"(?<!== )-E(INVAL|OPNOTSUPP|PERM|NOENT)\b")
COMMENT = re.compile(r"/\*.*?\*/", re.S)
# Files in which no verb ends, or whose callers give the reason.
EXEMPT = {"mkey_cache", "mkey_cache_debugfs", "mkey_stock", "params",
          "refusal", "transport_fault"}
EXPLAINED_BY_CALLERS = {"mr": 1, "odp": 1, "queue_mem": 2,
                        # The library's way to learn of write combining.
                        "uar": 1}


def test_each_refusal_has_a_reason():
    silent = {
        path.stem: count for path in DRIVER.glob("*.[ch]")
        if path.stem not in EXEMPT and (count := sum(
            bool(ERRNO.search(statement)) and "vcx_refuse(" not in statement
            for statement in COMMENT.sub("", path.read_text()).split(";")))}
    assert silent == EXPLAINED_BY_CALLERS
