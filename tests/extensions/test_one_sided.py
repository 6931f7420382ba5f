# SPDX-License-Identifier: GPL-2.0-or-later
"""Open MPI's one-sided operations over UCX, on four nodes."""

import os
import shutil

import pytest

from support.command import guests_up, vcx
from support.peers import NO_FLUSH_KEY
from vcxlib.build.paths import SOURCE

NAME = f"window{os.getpid()}"
INTACT = [f"rank {rank} of 4 on node{rank}: intact" for rank in range(4)]
# mpirun says this when an ssh that it has forked gets to exec() first.
LOST_RACE = "plm:ssh: Warning: setpgid"


def execute(folder, *words):
    done = vcx("exec", "--name", NAME, "--", *words, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("window")
    with guests_up(NAME, "--nodes", "4", "--cpus", "1", "--driver", "mlx5",
                   "--ssh", "--package",
                   "openmpi-bin,libopenmpi-dev,mpich,libmpich-dev",
                   cwd=folder, timeout=1800):
        shutil.copy(SOURCE / "examples/mpi-window.c", folder)
        execute(folder, "mpicc.openmpi", "-o", "window", "mpi-window.c")
        yield folder


@pytest.mark.parametrize("settings", [
    [],
    *([f"UCX_TLS=self,{transports}", f"UCX_IB_MLX5_DEVX={devx}"]
      for transports in ("dc_mlx5", "rc_mlx5,ud_mlx5") for devx in "yn"),
], ids=" ".join)
def test_window(folder, settings):
    done = execute(folder, "mpirun.openmpi", "--allow-run-as-root", "--host",
                   "node0,node1,node2,node3", "--mca", "pml", "ucx", "--mca",
                   "osc", "ucx",
                   *(word for each in settings for word in ("-x", each)),
                   "./window")
    lines = done.stdout.decode().splitlines()
    if "UCX_IB_MLX5_DEVX=n" in settings:
        lines = [line for line in lines if not NO_FLUSH_KEY.search(line)]
    assert sorted(lines) == INTACT
    assert [line for line in done.stderr.decode().splitlines()
            if LOST_RACE not in line] == []
