# SPDX-License-Identifier: GPL-2.0-or-later
"""Faults and inspection through the command, from the host and the guest."""

import json
import re

import pytest

from support.command import complaint, vcx
from support.mkeys import bring_to_rest
from vcxlib.common.tables import TABLES
from vcxlib.vm import registry

EAGAIN = "Resource temporarily unavailable"
RULE = "cmd=CREATE_MKEY,after=1000000"


@pytest.fixture(params=["host", "guest"])
def ask(request, vcx_guest):
    """Run `vcx WORDS` on one side and return (status, output)."""
    def on_host(*words):
        done = vcx(*words, "--name", vcx_guest.name)
        return done.returncode, (done.stdout + done.stderr).decode()

    def in_guest(*words):
        done = vcx_guest.run(["vcx", *words], check=False, user="nobody")
        return done.status, done.stdout + done.stderr

    return on_host if request.param == "host" else in_guest


def test_add_list_and_clear(ask, vcx_guest):
    assert ask("fault", "add", RULE) == (0, "")
    assert ask("fault", "add", "cmd=QUERY_MKEY") == (0, "")
    first, second = vcx_guest.faults()
    assert first["rule"]["after"] == 1000000
    assert json.loads(ask("fault", "list", "--json")[1]) == [first, second]
    assert second["text"] in ask("fault", "list")[1]

    assert ask("fault", "clear", str(first["number"])) == (0, "")
    assert vcx_guest.faults() == [second]
    assert ask("fault", "clear") == (0, "")
    assert vcx_guest.faults() == []


def test_bad_rule_and_adapter_are_refused(ask, vcx_guest):
    status, text = ask("fault", "add", "cmd=MAKE_KEY")
    assert status == 125 and "MAKE_KEY" in text
    status, text = ask("fault", "add", RULE, "--id", "other")
    assert status == 125 and "other" in text and "vcx0" in text
    assert vcx_guest.faults() == []


def test_show(ask, vcx_guest):
    bring_to_rest(vcx_guest)
    mkeys = vcx_guest.mkeys()
    assert json.loads(ask("show", "mkeys", "--json")[1]) == mkeys
    rows = [line.split() for line in ask("show", "mkeys")[1].splitlines()[1:]]
    assert [(int(row[0], 16), row[1] == "free") for row in rows] == [
        (key["key"], key["free"]) for key in mkeys]

    rows = [line.split() for line in ask("show", "commands")[1].splitlines()]
    assert ["CREATE_MKEY", "0x200", str(vcx_guest.counts()["CREATE_MKEY"]),
            str(vcx_guest.counts("failed")["CREATE_MKEY"])] in rows


def test_show_queues_and_errors(ask, vcx_guest):
    vcx_guest.add_fault("wqe=read,status=remote-access")
    job = vcx_guest.start("witness read")
    number = job.wait_for_output(r"QP (\w+)\ncompletion")[1]

    def rows(*words):
        status, text = ask(*words)
        assert status == 0
        return [line.split() for line in text.splitlines()[1:]]

    qp, = (row for row in rows("show", "qps") if row[0] == number)
    assert qp[1:3] + qp[7:8] == ["rc", "error", vcx_guest.addr]
    cq, = (row for row in rows("show", "cqs") if row[0] == qp[4])
    assert cq[1:2] + cq[6:] == ["ok", "1", "0"]
    assert cq[4] in [row[0] for row in rows("show", "eqs")]
    assert rows("show", "errors")[-1][3:6] == ["QP", number, "READ:"]
    assert rows("fault", "list")[0][-1] == number


def test_show_filters_and_limits(ask, vcx_guest):
    bring_to_rest(vcx_guest)
    mkeys = vcx_guest.mkeys()
    valid = [key for key in mkeys if not key["free"]]
    assert 0 < len(valid) < len(mkeys)
    assert json.loads(ask("show", "mkeys", "--json", "--filter",
                          "STATE=valid")[1]) == valid
    _, *rows = ask("show", "mkeys", "--limit", "130")[1].splitlines()
    assert [int(row.split()[0], 16) for row in rows] == [
        key["key"] for key in mkeys[:130]]
    status, text = ask("show", "qps", "--filter", "colour=red")
    assert status == 125 and "colour" in text and "service" in text


def test_every_column_can_be_filtered_by(vcx_guest):
    """The device refuses a name that it does not know."""
    for topic, table in TABLES.items():
        for column in set(table.heading.split()) - {"SECONDS"}:
            rows = vcx_guest.vm.adapter.query(
                topic, filter=table.condition(f"{column}=free"))
            assert bool(rows) == ((topic, column) == ("mkeys", "STATE"))


def test_show_drops(ask, vcx_guest):
    def dropped():
        rows = ask("show", "drops", "--filter", "cause=fault-rule", "--filter",
                   "direction=tx")[1].splitlines()[1:]
        return sum(int(row.split()[1]) for row in rows)

    before = dropped()
    vcx_guest.add_fault("packet=tx,count=1")
    vcx_guest.run("loopback-write")
    assert dropped() == before + 1


def test_rule_for_a_node(ask, vcx_guest):
    assert ask("fault", "add", "node=0x0,cmd=ALLOC_PD") == (0, "")
    assert vcx_guest.faults()[0]["text"] == "cmd=ALLOC_PD,node=0"
    assert "'node=1' does not go with --node 0" in complaint(vcx(
        "fault", "add", "node=1,cq", "--node", "0", "--name", vcx_guest.name))


def test_qmp_option(vcx_guest):
    path = registry.socket_path(vcx_guest.name, 0)
    assert vcx("fault", "add", RULE, "--qmp", path).returncode == 0
    assert len(vcx_guest.faults()) == 1
    assert "'1'" in complaint(vcx("fault", "list", "--name", vcx_guest.name,
                                  "--node", "1"))


@pytest.mark.parametrize("request_text", [
    '{"method": "stop", "arguments": {}}',
    '{"method": "query-vcx", "arguments": {"id": [[]]}}',
    '{"method": ["query-vcx"]}',
    '{"method": "query-vcx-mkeys", "arguments": {"id": "vcx0"}}',
    "[" * 3000,
    "nonsense",
], ids=["forbidden", "nested", "shapeless", "unpaged", "deep", "not-json"])
def test_relay_refuses_anything_else(vcx_guest, request_text):
    answer = vcx_guest.run(["python3", "-Sc", """if True:
        import socket, sys
        agent = socket.socket(socket.AF_UNIX)
        agent.connect("/run/vcx.socket")
        agent.sendall(sys.argv[1].encode() + b"\\n")
        print(agent.makefile().read())
    """, request_text]).stdout
    assert list(json.loads(answer)) == ["error"]
    assert vcx_guest.qmp("query-status")["running"]


def test_rule_that_never_fired_gets_a_hint():
    done = vcx("run", "--fault", "cmd=CREATE_MKEY", "--", "loopback-write")
    assert done.returncode == 0, done.stderr
    line, = done.stderr.decode().splitlines()
    assert "never fired" in line and "--mkey-cache" in line


@pytest.mark.parametrize("driver, mode", [("vcx", "off"), ("mlx5", "cold")])
def test_fault_reaches_a_program_without_a_warm_cache(driver, mode):
    done = vcx("run", "--driver", driver, "--mkey-cache", mode,
               "--fault", "cmd=CREATE_MKEY", "--", "loopback-write")
    assert done.returncode == 1
    assert EAGAIN in done.stderr.decode()
    assert b"never fired" not in done.stderr


def test_demo():
    """The demo checks its own claims, and stops at the first false one."""
    done = vcx("demo")
    assert (done.returncode, done.stderr) == (0, b"")
    for text in "ConnectX-5", "PORT_ACTIVE", "drv_buf_pg_shift", EAGAIN:
        assert text in done.stdout.decode()
    assert re.search(rb"source-changed +0x.*process source-changed",
                     done.stdout)
