# SPDX-License-Identifier: GPL-2.0-or-later
"""What programs are told when the subnet changes, and that it heals."""

from support.complaints import expect_fatal_error, said_by
from support.mkeys import cause_fatal_error
from support.peers import MIB, Ends, Transfer
from support.subnet import (PATIENT, PORT, STOP_OPENSM, Events, await_ping,
                            fields, switch_lid)

LIDS = "/var/cache/opensm/guid2lid"


def restart_opensm(manager, meanwhile="true"):
    manager.run(f"{STOP_OPENSM}; {meanwhile}; opensm --daemon")


def check_health(manager, guest):
    for each in manager, guest:
        each.wait_for_rdma()
    await_ping(guest, manager)
    Transfer(Ends(guest, manager), MIB).start().finish()


def test_link_fault(managed):
    manager, guest = managed
    events = Events(guest)
    guest.add_fault("link")
    events.wait_for("PORT_ERR")
    assert fields(guest, "ibstat $VCX_DEV 1")["State"] == "Down"
    manager.wait_until("grep 'num:128 (Link state change)' "
                       "/var/log/opensm.log")
    manager.wait_until(f"! saquery {PATIENT} NodeRecord | grep {guest.guid}")
    assert fields(manager, f"smpquery {PATIENT} portinfo "
                  f"{switch_lid(manager)} {guest.lid}")["LinkState"] == "Down"

    guest.clear_faults()
    events.wait_for("PORT_ACTIVE")
    assert "LID_CHANGE" not in events.names
    assert int(fields(manager, f"perfquery {PATIENT} {guest.lid} 1")[
        "LinkDownedCounter"])
    check_health(manager, guest)


def test_link_fault_at_the_subnet_manager(managed):
    manager, guest = managed
    events = Events(manager)
    manager.qmp("set_link", name="vcx0", up=False)
    events.wait_for("PORT_ERR")
    manager.qmp("set_link", name="vcx0", up=True)
    events.wait_for("PORT_ACTIVE")
    check_health(manager, guest)


def test_restart_of_opensm_spares_a_connection(managed):
    manager, guest = managed
    events = Events(guest)
    transfer = Transfer(Ends(guest, manager)).start()
    restart_opensm(manager)
    events.wait_for("CLIENT_REREGISTER")
    transfer.await_progress()
    transfer.finish()
    assert events.names == ["CLIENT_REREGISTER"]
    check_health(manager, guest)


def test_changed_lid(managed):
    manager, guest = managed
    for lid in 77, guest.lid:
        events = Events(guest)
        restart_opensm(manager, f"sed -i '/^{guest.guid}/s/ .*/ {lid} {lid}/' "
                       + LIDS)
        events.wait_for("LID_CHANGE")
        assert guest.run(f"cat {PORT}/lid").stdout == f"{lid:#x}\n"
        check_health(manager, guest)
        assert f"remote address: LID {lid:#06x}" in Ends(
            manager, guest).over_tcp("ibv_rc_pingpong -d $VCX_DEV -e -n 5")


def test_fatal_error(managed):
    manager, guest = managed
    expect_fatal_error(guest)
    guest.expect_kernel(said_by("mlx5_query_mad_ifc_port", "err -67"),
                        required=False)
    cause_fatal_error(guest)
    check_health(manager, guest)
