# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's Open MPI and MPICH over UCX, with ssh over IPoIB."""

import os
import shutil

import pytest

from support.command import COLD_DEADLINE, guests_up, vcx
from vcxlib.build.paths import SOURCE

NAME = f"ibmpi{os.getpid()}"
STARTERS = {
    "openmpi": "mpirun.openmpi --allow-run-as-root --mca pml ucx --host",
    "mpich": "mpiexec.mpich -hosts"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mpi")
    shutil.copy(SOURCE / "examples/mpi-ring.c", folder)
    with guests_up(NAME, "--link", "ib", "--driver", "vcx,mlx5,vcx", "--cpus",
                   "1", "--ssh", "--package",
                   "openmpi-bin,libopenmpi-dev,mpich,libmpich-dev",
                   cwd=folder, timeout=COLD_DEADLINE):
        yield folder


@pytest.mark.parametrize("kind", STARTERS)
def test_ring(folder, kind):
    # Without TCP among UCX's transports, IPoIB cannot carry the messages.
    done = vcx("exec", "--name", NAME, "--", "sh", "-ec", f"""
        mpicc.{kind} -o ring mpi-ring.c
        {STARTERS[kind]} $VCX_HOSTS env UCX_TLS=rc,self ./ring
        """, cwd=folder)
    assert done.returncode == 0, done.stderr
    assert sorted(done.stdout.decode().splitlines()) == [
        f"rank {rank} of 3 on node{rank}: intact" for rank in range(3)]
