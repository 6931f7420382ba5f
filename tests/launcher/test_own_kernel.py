# SPDX-License-Identifier: GPL-2.0-or-later
"""--kernel DIR and --gdb, with the debug kernel's tree as the user's."""

import re
import subprocess

import pytest

from support.command import DEADLINE, VCX, complaint, shell, vcx
from vcxlib.build import own_kernel
from vcxlib.build.kernel import GUEST_FRAGMENT, debug_kernel


@pytest.mark.parametrize("driver, old, new, words", [
    ("vcx", "CONFIG_9P_FS=y", "", ["CONFIG_9P_FS", str(GUEST_FRAGMENT)]),
    ("vcx", "MLX5_INFINIBAND=m", "MLX5_INFINIBAND=y", ["--driver mlx5"]),
    ("vcx", "BINFMT_SCRIPT=y", "BINFMT_SCRIPT=m", ["BINFMT_SCRIPT=y"]),
    ("rxe", "CONFIG_RDMA_RXE=m", "", ["CONFIG_RDMA_RXE"]),
    ("mlx5", "CONFIG_RDMA_RXE=m", "", [own_kernel.IMAGE, "make"]),
    ("vcx", "=y\n", "=y \n", [own_kernel.IMAGE]),
], ids=["lacking", "built-in", "modular", "lacking-for-rxe", "not-built",
        "trailing-spaces"])
def test_configuration_is_checked_first(driver, old, new, words, tmp_path):
    (tmp_path / ".config").write_text(
        GUEST_FRAGMENT.read_text().replace(old, new))
    line = complaint(vcx("run", "--kernel", tmp_path, "--driver", driver,
                         "--", "true"))
    assert all(word in line for word in words), line


def test_debugger_stops_the_kernel_of_a_tree():
    with subprocess.Popen(
            [VCX, "run", "--kernel", debug_kernel().tree, "--driver", "mlx5",
             "--gdb", "--timeout", "0.001", "--", "cat", "/proc/cmdline"],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, text=True) as launcher:
        try:
            attach = next(match[1] for line in launcher.stderr
                          if (match := re.search("with: (gdb .*)", line)))
            seen = shell(f"{attach} -batch -ex 'hbreak start_kernel' "
                         "-ex continue -ex detach")
            # Even on an idle host this boot takes over a minute.
            output, errors = launcher.communicate(timeout=3 * DEADLINE)
        finally:
            launcher.terminate()
    assert re.search(r"Breakpoint 1, .*start_kernel", seen), seen
    assert launcher.returncode == 0, errors
    assert "nokaslr" in output.split()
    folder = own_kernel.OwnKernel(debug_kernel().tree).folder
    assert folder.exists() and not (folder / "driver").exists()
