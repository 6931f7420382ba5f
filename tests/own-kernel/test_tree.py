# SPDX-License-Identifier: GPL-2.0-or-later
"""A developer's tree: tinyconfig and the fragment, built with O=."""

import os
import re
import shutil

import pytest

from support.command import shell, vcx
from vcxlib.build import kernel
from vcxlib.build.paths import BUILD, SOURCE

HOME = BUILD / "own-kernel"
BUILD_DEADLINE = 3600


@pytest.fixture(scope="module")
def make():
    """Follow docs/own-kernel.md, and return what builds again."""
    source = HOME / "linux"
    if not source.exists():
        HOME.mkdir(exist_ok=True)
        kernel.unpack_source(kernel.DEBUG_KERNELS["debug"].package, source)

    def run(script):
        shell(script, cwd=source, timeout=BUILD_DEADLINE, env=os.environ | {
            "VCX": str(SOURCE), "KBUILD_OUTPUT": str(HOME / "out"),
            "MAKEFLAGS": f"-s -j{os.cpu_count()}"})

    run(f"""make tinyconfig
            scripts/kconfig/merge_config.sh -m -O {HOME}/out \
                {HOME}/out/.config $VCX/images/guest-kernel.config
            make olddefconfig bzImage modules""")
    return lambda: run("make modules")


def boot(driver, script):
    done = vcx("run", "--kernel", HOME / "out", "--driver", driver, "--",
               "sh", "-ec", script, cwd=HOME, timeout=BUILD_DEADLINE)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@pytest.mark.parametrize("driver, module", [
    ("vcx", "vcx_ib"), ("mlx5", "mlx5_ib"), ("rxe", "rdma_rxe")])
def test_fragment_is_enough(make, driver, module):
    output = boot(driver, "uname -r; loopback-write; cat /proc/modules")
    release = (HOME / "out/include/config/kernel.release").read_text()
    assert output.startswith(release)
    assert re.search(f"^{module} ", output, re.M)


def test_changed_module_is_picked_up(make, tmp_path):
    edited = HOME / "linux/drivers/infiniband/hw/mlx5/wr.c"
    original = shutil.copy(edited, tmp_path)
    show = "cat /sys/module/mlx5_ib/parameters/edited || true"
    assert boot("mlx5", show) == ""
    try:
        with edited.open("a") as file:
            file.write("static int edited = 42;\n"
                       "module_param(edited, int, 0444);\n")
        make()
        assert boot("mlx5", show) == "42\n"
    finally:
        shutil.copy(original, edited)
