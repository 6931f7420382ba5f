# SPDX-License-Identifier: GPL-2.0-or-later
"""The programs of infiniband-diags, on a subnet of three nodes."""

import re

from support.subnet import PATIENT, fields, switch_lid

MIB = 1 << 20


def test_ibstat(member):
    assert fields(member, "ibstat $VCX_DEV 1").items() >= {
        "State": "Active", "Physical state": "LinkUp", "Rate": "100",
        "Base lid": str(member.vm.machine.node + 1), "SM lid": "1",
        "Port GUID": member.guid, "Link layer": "InfiniBand"}.items()


def test_ibnetdiscover(trio, member):
    output = member.run(f"ibnetdiscover {PATIENT}").stdout
    assert re.findall(r"^Switch\s+(\d+) ", output, re.M) == ["32"]
    cable = r'^\[(\d+)\]\s+"H-\w+"\[1\]\((\w+)\)\s+# "(.*)" lid (\d+)'
    assert re.findall(cable, output, re.M) == [
        (str(node + 1), guest.guid[2:], f"node{node} {guest.dev}",
         str(guest.lid)) for node, guest in enumerate(trio)]


def test_iblinkinfo(member):
    links = re.findall(
        r"(\d+)\[ *\] ==\((.*?)\)==>",
        member.run(f"iblinkinfo {PATIENT} --switches-only").stdout)
    assert len(links) == 32
    assert [port for port, link in links
            if re.search(r"4X .* Active/ +LinkUp", link)] == ["1", "2", "3"]


def test_ibtracert(trio, member):
    output = member.run(f"ibtracert {PATIENT} 2 3").stdout
    assert re.search(r"\[1\] -> switch port .*\[2\].*\n"
                     rf"\[3\] -> ca port \{{{trio[2].guid}\}}", output)


def test_ibroute(trio, member):
    output = member.run(f"ibroute {PATIENT} {switch_lid(member)}").stdout
    assert re.findall(r"^0x(\w+) (\d+) : \(Channel Adapter", output, re.M) \
        == [("0001", "001"), ("0002", "002"), ("0003", "003")]


def test_sminfo(trio, member):
    assert re.search(rf"sm lid 1 sm guid {trio[0].guid},.* SMINFO_MASTER",
                     member.run(f"sminfo {PATIENT}").stdout)


def test_ibping(trio, member):
    server, = set(trio[1:]) - {member}
    server.start("ibping -S")
    member.wait_until(f"ibping -c 1 {server.lid} | grep Pong")
    output = member.run(f"ibping {PATIENT} -f -c 20 {server.lid}").stdout
    assert "20 packets transmitted, 20 received" in output


def test_saquery(trio, member):
    output = member.run(f"saquery {PATIENT} NodeRecord").stdout
    assert set(re.findall(r"port_guid\.+(\w+)", output)) \
        > {guest.guid for guest in trio}
    path = fields(member, f"saquery {PATIENT} --src-to-dst 2:3")
    assert (path["slid"], path["dlid"], path["pkey"]) == ("2", "3", "0xFFFF")
    # Exactly 4096 bytes.
    assert path["mtu"] == "0x85"


def test_perfquery_counts_a_transfer_at_each_hop(apart):
    client, server = apart
    switch = switch_lid(client)

    def words():
        return [int(fields(client, f"perfquery {PATIENT} -x {port}")[name])
                for port, name in [
                    ("", "PortXmitData"),
                    (f"{switch} {client.lid}", "PortRcvData"),
                    (f"{switch} {server.lid}", "PortXmitData"),
                    (f"{server.lid} 1", "PortRcvData")]]

    before = words()
    apart.over_tcp("ib_write_bw -d $VCX_DEV -F -N -s 1M -n 16")
    assert [(now - then) * 4 // MIB
            for now, then in zip(words(), before)] == [16] * 4


def test_perfquery_clears_the_counters_of_a_switch(member):
    query = f"perfquery {PATIENT} -x {switch_lid(member)} {member.lid}"
    member.run("ping -f -c 100 node0")
    assert int(fields(member, f"{query} -r")["PortRcvPkts"]) >= 100
    assert int(fields(member, query)["PortRcvPkts"]) < 100
