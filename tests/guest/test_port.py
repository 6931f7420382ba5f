# SPDX-License-Identifier: GPL-2.0-or-later
"""The RDMA port follows its netdev, which needs no host network."""

import ipaddress
import re

import pytest

from support import cards

HW_COUNTERS = """
    duplicate_request implied_nak_seq_err lifespan local_ack_timeout_err
    np_cnp_sent np_ecn_marked_roce_packets out_of_buffer out_of_sequence
    packet_seq_err req_cqe_error req_cqe_flush_error req_remote_access_errors
    req_remote_invalid_request req_rnr_retries_exceeded
    req_transport_retries_exceeded resp_cqe_error resp_cqe_flush_error
    resp_local_length_error resp_remote_access_errors rnr_nak_retry_err
    roce_adp_retrans roce_adp_retrans_to roce_slow_restart
    roce_slow_restart_cnps roce_slow_restart_trans rp_cnp_handled
    rp_cnp_ignored rx_atomic_requests rx_dct_connect rx_icrc_encapsulated
    rx_read_requests rx_write_requests""".split()


def find_gid(guest, device, address):
    """Return the index of an address's RoCEv2 GID, or None."""
    wanted = ipaddress.ip_address(address if ":" in address
                                  else f"::ffff:{address}")
    table = guest.run(f"cd /sys/class/infiniband/{device}/ports/1/gids; "
                      "grep -Hs . /dev/null "
                      "$(cd ../gid_attrs/types; grep -ls v2 {0..15})").stdout
    for index, gid in re.findall(r"^(\d+):(.*)$", table, re.M):
        if ipaddress.ip_address(gid) == wanted:
            return index
    return None


def write_from(guest, device, address):
    gid = guest.wait_until(lambda: find_gid(guest, device, address))
    guest.run("loopback-write", env={"VCX_DEV": device, "VCX_GID": gid})


def wait_for_state(guest, device, state):
    guest.wait_until(
        f"grep -q {state} /sys/class/infiniband/{device}/ports/1/state")


@pytest.mark.parametrize("address", ["192.0.2.7", "2001:db8::7"])
def test_gids_follow_addresses(guest, address):
    assert find_gid(guest, guest.dev, address) is None

    guest.run(f"ip address add {address} dev {guest.netdev}")
    write_from(guest, guest.dev, address)

    guest.run(f"ip address del {address} dev {guest.netdev}")
    guest.wait_until(lambda: find_gid(guest, guest.dev, address) is None)


def test_no_gid_behind_macsec(vcx_guest):
    """The core takes addresses in order, so the last shows that it is done."""
    guest = vcx_guest
    guest.expect_kernel("unable to add gid|GID add failed")
    guest.run("ip link add link $VCX_NETDEV sealed type macsec; "
              "ip address add 192.0.2.8/32 dev sealed; "
              "ip address add 192.0.2.9/32 dev $VCX_NETDEV")
    guest.wait_until(lambda: find_gid(guest, guest.dev, "192.0.2.9"))
    assert find_gid(guest, guest.dev, "192.0.2.8") is None
    guest.run("ip link del sealed; "
              "ip address del 192.0.2.9/32 dev $VCX_NETDEV")


def test_port_follows_the_link(guest):
    guest.qmp("set_link", name="net0", up=False)
    wait_for_state(guest, guest.dev, "DOWN")

    guest.qmp("set_link", name="net0", up=True)
    wait_for_state(guest, guest.dev, "ACTIVE")
    guest.run("loopback-write")


def test_each_change_of_the_link_is_one_event(vcx_guest):
    """Newer kernels would add their own to the driver's."""
    watch = vcx_guest.start("stdbuf -oL ibv_asyncwatch")
    watch.wait_for_output("async event FD")
    for up, event in (False, "ERR"), (True, "ACTIVE"), (False, "ERR"):
        seen = watch.stdout.count("IBV_EVENT_PORT_")
        vcx_guest.qmp("set_link", name="net0", up=up)
        watch.wait_for_output(
            rf"(?s)(IBV_EVENT_PORT_.*){{{seen}}}IBV_EVENT_PORT_{event}")
    assert re.findall(r"IBV_EVENT_PORT_(\w+)",
                      watch.stdout) == ["ERR", "ACTIVE", "ERR"]

    vcx_guest.qmp("set_link", name="net0", up=True)
    wait_for_state(vcx_guest, vcx_guest.dev, "ACTIVE")


def counters(guest):
    output = guest.run(f"cd /sys/class/infiniband/{guest.dev}/ports/1; "
                       "echo 0 > hw_counters/lifespan; "
                       "grep . hw_counters/r* counters/port_*_[dp]a*").stdout
    return {name: int(value)
            for name, value in re.findall(r"/(\w+):(\d+)$", output, re.M)}


def test_counters_count(guest):
    guest.expect_qemu(r"^vcx: QP 0x")
    before = counters(guest)
    guest.run("loopback-write -s 8192 -n 5; verbs-test atomics "
              "address_other_than_the_virtual_one")
    grown = {name: value - before[name]
             for name, value in counters(guest).items()}

    assert grown["rx_write_requests"] >= 5 and grown["rx_atomic_requests"]
    assert grown["rx_read_requests"] == 0
    assert grown["req_remote_access_errors"] == 1
    assert grown["resp_remote_access_errors"] == 0
    for way in "xmit", "rcv":
        assert grown[f"port_{way}_packets"] >= 5 * 2
        assert 5 * 8192 < 4 * grown[f"port_{way}_data"] < 10 * 8192


def test_counters_have_the_names_that_a_card_has(guest):
    folder = f"/sys/class/infiniband/{guest.dev}/ports/1/hw_counters"
    unknown = ["req_rnr_retries_exceeded", "req_transport_retries_exceeded",
               "rx_dct_connect"] if guest.has_oldest_mlx5_ib else []
    assert guest.run(["ls", folder]).stdout.split() == [
        name for name in HW_COUNTERS if name not in unknown]
    assert re.search(r"BAD_PKEY_CNTR\s+BAD_QKEY_CNTR",
                     guest.run("ibv_devinfo -v").stdout)


def test_adapter_without_a_netdev_or_paging(boot, driver):
    guest = boot(driver=driver,
                 qemu_args=["-device", "vcx,id=bare,addr=1d.0,odp=off"])
    guest.expect_qemu("nic bare has no peer")
    function = "0000:00:1d.0"
    netdev = cards.netdev(guest, function)
    device = cards.rdma_device(guest, function)
    assert device != guest.dev

    guest.run(f"ip link set {netdev} up; "
              f"ip address add 192.0.2.1/24 dev {netdev}")
    wait_for_state(guest, device, "ACTIVE")
    write_from(guest, device, "192.0.2.1")
    # It is the RDMA core that refuses.
    assert ("Invalid argument" if guest.vm.machine.kernel == "oldest"
            else "Operation not supported") in guest.run(
        "verbs-test paged_on_advice", env={"VCX_DEV": device},
        check=False).stderr

    guids = guest.run("cat /sys/class/infiniband/*/node_guid").stdout.split()
    assert len(set(guids)) == 2
