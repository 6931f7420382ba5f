# SPDX-License-Identifier: GPL-2.0-or-later
"""Several guests in one run."""

import functools

import pytest

from support.command import complaint, vcx
from vcxlib.common.errors import VcxError
from vcxlib.vm.barrier import Barriers
from vcxlib.vm.parallel import as_finished

# Each node writes half a line, and the rest once the other has too.
SCRIPT = """
printf "node $VCX_NODE of $VCX_PEERS reads '$(cat)' "
sh -c 'ulimit -c unlimited; kill -SEGV $$' 2>/dev/null
vcx barrier halves
echo has $VCX_DEV as $(hostname) of $VCX_HOSTS
case $VCX_NODE in
0) vcx fault list --json | grep -o cmd=NOP
   ping -c 1 node1 | grep -q "from.*${VCX_PEERS#* }" &&
   vcx barrier done && exit 7 ;;
1) vcx barrier done; sleep 1000 ;;
esac
"""


def test_two_nodes(tmp_path):
    done = vcx("run", "--driver", "vcx,rxe", "--mkey-cache", "cold",
               "--fault", "node=0,cmd=NOP", "--pcap", "frames",
               "--console", "console", "--", "sh", "-c", SCRIPT, stdin=b"in")

    assert done.returncode == 7, done.stderr
    assert sorted(done.stdout.decode().splitlines()) == [
        "cmd=NOP",
        "node 0 of 10.0.2.15 10.0.2.16 reads 'in' has vcx_0 "
        "as node0 of node0,node1",
        "node 1 of 10.0.2.15 10.0.2.16 reads '' has rxe0 "
        "as node1 of node0,node1",
    ]
    for name in "frames", "frames.1", "console", "console.1":
        assert (tmp_path / name).stat().st_size > 100
    assert sorted(path.stem for path in tmp_path.glob("core*")) == [
        "core.node0", "core.node1"]


@pytest.mark.parametrize("ending, reason", [
    ("""console.write(b"<0>[ 9.0] reboot: Restarting system\\n")
    launcher.sendall(b'{"event": "SHUTDOWN", "data": {"guest": true, '
                     b'"reason": "guest-reset"}}\\n')
    os._exit(0)""",
     'it rebooted, after its kernel said "reboot: Restarting system"'),
    ("os.kill(os.getpid(), 9)", "its QEMU was killed by signal 9"),
], ids=["reboot", "kill"])
def test_node_that_stops_is_named(fake_run, ending, reason):
    assert f"node 1 stopped unexpectedly: {reason};" in complaint(fake_run(
        f"if 'node=1' in ' '.join(sys.argv):\n    {ending}",
        "--driver", "vcx,vcx"))


def test_one_node_with_its_name_before_each_line(fake_run):
    done = fake_run("""
for piece in b"a\\n\\nb", option(r"node=(\\d)").encode(), b"\\nend":
    send(STDOUT, me, piece)
send(EXIT, me, b"0")""", "--driver", "vcx,vcx", "--on", "node1", "--label")
    assert done.stdout == b"[node1] a\n[node1] \n[node1] b1\n[node1] end\n"


@pytest.mark.parametrize("nodes, packets, status, is_said", [
    (2, "0", 0, True), (2, "7", 0, False), (2, '"none"', 0, False),
    (2, "0", 1, False), (1, "0", 0, False)])
def test_run_without_rdma_traffic_says_so(fake_run, nodes, packets, status,
                                          is_said):
    done = fake_run(f"send(EXIT, me, b'{status}')", "--nodes", str(nodes),
                    answers={"packets_sent": f'{{"return": {packets}}}'})
    assert (done.returncode, b"no RDMA" in done.stderr) == (status, is_said)


def test_node_with_a_splat_is_named(fake_run):
    assert 'node 1: the guest kernel reported "BUG: one"' in complaint(
        fake_run("if 'node=1' in ' '.join(sys.argv): "
                 "console.write(b'<0>BUG: one\\n')\nsend(EXIT, me, b'0')",
                 "--driver", "vcx,vcx"))


@pytest.mark.parametrize("how, reason", [
    ("echo b >/proc/sysrq-trigger", 'rebooted, after its kernel said "sysrq'),
    ("busybox poweroff -f", 'powered off, after its kernel said "reboot: P')],
    ids=["reboot", "poweroff"])
def test_real_node_that_stops(how, reason):
    assert f"node 1 stopped unexpectedly: it {reason}" in complaint(vcx(
        "run", "--driver", "rxe,rxe", "--console", "console", "--", "sh", "-c",
        f"test $VCX_NODE = 0 || {how}; sleep 1000"))


def test_a_barrier_can_be_used_again():
    barriers = Barriers(3)
    arrivals = []

    def walk(node):
        for lap in range(50):
            arrivals.append(lap)
            barriers.wait(node, "lap")

    list(as_finished([functools.partial(walk, node) for node in range(3)]))
    assert arrivals == sorted(arrivals) and len(arrivals) == 150


def test_parties_on_all_nodes_do_not_meet_and_leave_no_trace():
    barriers = Barriers(2)
    barriers.set_apart("all")
    for party in "all", "killed":
        barriers.end(1, party)
    with pytest.raises(VcxError, match="node 1 ended"):
        barriers.wait(0, "x", "killed")
    # Had that arrival stayed, this would pass.
    barriers.end(0, "next")
    with pytest.raises(VcxError, match="node 0 ended"):
        barriers.wait(1, "x", "next")

    def stranger():
        with pytest.raises(VcxError, match="node 1 ended"):
            barriers.wait(0, "x", "all")
        barriers.wait(0, "x", "first")

    list(as_finished([lambda: barriers.wait(1, "x", "second"), stranger]))


def test_nobody_waits_for_a_node_that_has_ended():
    barriers = Barriers(2)
    with pytest.raises(VcxError, match="node 1 ended without coming"):
        list(as_finished([lambda: barriers.wait(0, "x"),
                          lambda: barriers.end(1)]))
