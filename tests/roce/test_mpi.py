# SPDX-License-Identifier: GPL-2.0-or-later
"""`--ssh`, and Debian's Open MPI and MPICH on four nodes."""

import os

import pytest

from support.command import guests_up, vcx
from vcxlib.build.paths import SOURCE

NAME = f"mpi{os.getpid()}"
HOSTS = "node0,node1,node2,node3"
AWKWARD = 'a "b" \\c #d \udcff'
CLUSTER = ["--nodes", "4", "--cpus", "1", "--ssh", "--package",
           "openmpi-bin,libopenmpi-dev,mpich,libmpich-dev",
           "--env", f"AWKWARD={AWKWARD}", "--env", "LINES=one\ntwo"]
OPEN_MPI = ["mpirun.openmpi", "--allow-run-as-root", "--host", HOSTS]
INTACT = [f"rank {rank} of 4 on node{rank}: intact" for rank in range(4)]
MESSAGE = 1 << 20
# By the adapter's own count, which leaves out TCP.
SENT = "ethtool -S $VCX_NETDEV | sed -n 's/.*tx_vport_rdma_unicast_bytes://p'"
NO_RDMA = b"vcx: no RDMA traffic"
KEYS = "cat /run/vcx-ssh/host.pub /run/vcx-ssh/0.pub"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mpi")
    # The first time, the packages have to be fetched.
    with guests_up(NAME, *CLUSTER, cwd=folder, timeout=1800):
        (folder / "ring.c").write_text(
            (SOURCE / "examples/mpi-ring.c").read_text())
        yield folder


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.fixture(scope="module")
def programs(folder):
    for kind in "openmpi", "mpich":
        execute("--", f"mpicc.{kind}", "-o", kind, "ring.c", cwd=folder)


def execute(*words, **settings):
    done = vcx("exec", "--name", NAME, *words, **settings)
    assert done.returncode == 0, done.stderr
    return done


def lines(done):
    return os.fsdecode(done.stdout).splitlines()


def bytes_sent():
    done = execute("--all", "--label", "--", "sh", "-c", SENT)
    return [int(line.split()[1]) for line in sorted(lines(done))]


def test_ssh_session_has_its_nodes_variables():
    done = execute("--node", "3", "--", "ssh", "node1", "ssh", "10.0.2.17",
                   "printenv", "VCX_NODE", "VCX_PEERS", "VCX_DEV", "AWKWARD")
    assert lines(done) == ["2", "10.0.2.15 10.0.2.16 10.0.2.17 10.0.2.18",
                           "vcx_0", AWKWARD]
    assert done.stderr == b""


def test_user_logs_in_as_itself_only():
    done = execute("--user", "4321", "--", "sh", "-c",
                   "ssh node2 id -u && ! ssh root@node2 true")
    assert lines(done) == ["4321"] and b"Permission denied" in done.stderr


def test_mpich(programs):
    before = bytes_sent()
    done = execute("--", "mpiexec.mpich", "-hosts", HOSTS, "./mpich")
    assert sorted(lines(done)) == INTACT and NO_RDMA not in done.stderr
    moved = [now - then for now, then in zip(bytes_sent(), before)]
    assert [count > MESSAGE for count in moved] == [True] * 4


def test_open_mpi_falls_back_to_tcp_and_vcx_says_so(programs):
    before = bytes_sent()
    done = execute("--", *OPEN_MPI, "./openmpi")
    assert sorted(lines(done)) == INTACT and NO_RDMA in done.stderr
    assert bytes_sent() == before


def test_open_mpi_over_ucx_in_one_run(programs, folder):
    (folder / "sent").write_text(SENT)
    done = vcx("run", *CLUSTER, "--on", "0", "--", "sh", "-ec", f"""
        "$@" >ranks; {KEYS} >keys
        for node in 0 1 2 3; do ssh node$node sh <sent; done""",
               "sh", *OPEN_MPI, "--mca", "pml", "ucx", "./openmpi")
    assert done.returncode == 0 and NO_RDMA not in done.stderr, done.stderr
    assert sorted((folder / "ranks").read_text().splitlines()) == INTACT
    assert [int(count) > MESSAGE for count in lines(done)] == [True] * 4

    # Both clusters have come from the same saved guests.
    keys = [*(folder / "keys").read_text().splitlines(),
            *lines(execute("--", "sh", "-c", KEYS))]
    assert len(set(keys)) == 4
