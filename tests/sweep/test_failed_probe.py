# SPDX-License-Identifier: GPL-2.0-or-later
"""Each allocation of the probe fails in turn."""

import json

import pytest

from support.debug_kernel import called_by, failing, not_within
from support.probe import DRIVER, FUNCTION, unbound

# Probes with the first allocation failing, then the second, and so on until
# there are no more, or only the MAD layer's hundreds of receive buffers, which
# the probe does not depend on.  Prints the errno of each attempt, or 0.
FAIL_EACH_ALLOCATION = f"""
import itertools, os
nth = os.open("/proc/thread-self/fail-nth", os.O_RDWR)
bind, unbind = (os.open(f"{DRIVER}/{{name}}", os.O_WRONLY)
                for name in ("bind", "unbind"))
errnos = []
for number in itertools.count(1):
    os.write(nth, b"%d" % number)
    try:
        os.write(bind, b"{FUNCTION}")
        errnos.append(0)
    except OSError as error:
        errnos.append(error.errno)
    unspent = int(os.pread(nth, 16, 0))
    os.write(nth, b"0")
    if not errnos[-1]:
        os.write(unbind, b"{FUNCTION}")
    if unspent or errnos[-40:] == [0] * 40:
        break
print(errnos)
"""


@pytest.mark.parametrize("injector, knobs", [
    # The driver's own and its helpers', not each file of sysfs and debugfs.
    ("failslab", {"stacktrace_depth": 8}),
    ("fail_page_alloc", {"min_order": 0, "ignore_gfp_highmem": 0}),
], ids=["slab", "pages"])
def test_each_allocation(debug_guest, injector, knobs):
    guest = debug_guest
    where = called_by(guest, "vcx_ib") | not_within("new_inode")
    with unbound(guest), failing(guest, injector, probability=0, **knobs,
                                 **where):
        *errnos, undisturbed = json.loads(guest.run(
            ["python3", "-c", FAIL_EACH_ALLOCATION], timeout=3600).stdout)

    print(f"{len(errnos)} allocations: {errnos}")
    assert any(errnos) and not undisturbed
