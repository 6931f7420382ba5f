# SPDX-License-Identifier: GPL-2.0-or-later
"""A probe of vcx_ib that fails must leave nothing behind."""

import contextlib

from support.mkeys import assert_stock_agrees, counting

DRIVER = "/sys/bus/auxiliary/drivers/vcx_ib.rdma"
FUNCTION = "mlx5_core.rdma.0"
NO_SPLAT = r"^(?!.*(WARNING|BUG|Oops|INFO: |refcount_t))"
OBJECTS = [("ALLOC_PD", "DEALLOC_PD"), ("ALLOC_XRCD", "DEALLOC_XRCD"),
           ("ALLOC_Q_COUNTER", "DEALLOC_Q_COUNTER"),
           *((f"CREATE_{kind}", f"DESTROY_{kind}")
             for kind in ("MKEY", "CQ", "QP", "RMP"))]
BIND = f"echo {FUNCTION} > {DRIVER}/bind"
UNBIND = f"echo {FUNCTION} > {DRIVER}/unbind"


def live_objects(guest):
    sent, failed = guest.counts(), guest.counts("failed")
    return {make: sent[make] - failed[make] - sent[undo] + failed[undo]
            for make, undo in OBJECTS}


@contextlib.contextmanager
def unbound(guest):
    """Afterwards the adapter holds what it did, and the next probe works."""
    guest.run(UNBIND)
    guest.expect_kernel(NO_SPLAT)
    objects = live_objects(guest)
    yield objects
    assert live_objects(guest) == objects
    guest.run(BIND)
    guest.wait_for_rdma()
    guest.run("loopback-write")
    assert_stock_agrees(guest)


def fail_each_command(guest):
    with unbound(guest) as objects:
        with counting(guest) as sent:
            guest.run(BIND)
        guest.run(UNBIND)
        print({name: count for name, count in sent.items() if count})
        assert sent["CREATE_QP"]

        for name, count in sent.items():
            for nth in range(count):
                guest.add_fault(f"cmd={name},after={nth},count=1")
                guest.run(f"! {BIND} || {UNBIND}")
                assert guest.faults()[0]["fired"], (name, nth)
                guest.clear_faults()
                assert live_objects(guest) == objects, (name, nth)
