# SPDX-License-Identifier: GPL-2.0-or-later
"""An application's CI, as docs/ci.md has it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from support.command import (DEADLINE, VCX, complaint, copy_of_source,
                             need_namespaces, shell, vcx, workflow_step)
from vcxlib.build.paths import PREPARED, SOURCE

EXAMPLE = SOURCE / "examples/cmake-app"


def step(name):
    return workflow_step(EXAMPLE / "workflow.yml", name)


def test_workflow_on_a_cache_restored_elsewhere(tmp_path, outside):
    need_namespaces()
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    cache = outside / "restored/vcx"
    (cache / "prepared").mkdir(parents=True)
    # The usual cache must not change under the other tests.
    PREPARED.mkdir(exist_ok=True)
    shell(f"bwrap --dev-bind / / --bind {cache}/prepared {PREPARED} "
          f"{VCX} prepare")

    copy = copy_of_source(tmp_path / "vcx")
    env = os.environ | {"XDG_CACHE_HOME": str(cache.parent),
                        "VCX_OFFLINE": "1"}
    env.pop("VCX_BUILD_DIR", None)
    assert shell("vcx/scripts/vcx cache-key", env=env) == \
        vcx("cache-key").stdout.decode()
    assert shell(step("Prepare"), env=env) == ""
    shell(step("Build"))
    output = shell(step("Test"), env=env)
    for role in "server", "client":
        assert re.search(rf"Test +#\d: {role} \.+ +Passed", output), output
    assert not (copy / "build").exists()
    assert {path.name for path in cache.iterdir()} <= {"prepared", "logs",
                                                       "saved"}


def test_cache_key_follows_the_source_and_the_options(tmp_path):
    copy = copy_of_source(tmp_path / "vcx")

    def key(options=""):
        return shell(f"{copy}/scripts/vcx cache-key {options}")

    keys = [key(), key("--package sl"), key("--kernel debug")]
    with (copy / "README.md").open("a") as file:
        file.write("\n")
    assert key() == keys[0]
    with (copy / "hw-rdma/pci/pci.c").open("a") as file:
        file.write("\n")
    assert len({*keys, key()}) == len(keys) + 1


def test_offline_says_what_is_missing(outside):
    done = vcx("run", "--offline", "--", "true",
               env=os.environ | {"XDG_CACHE_HOME": str(outside)})
    assert "offline" in complaint(done)
    assert not list(outside.iterdir())


def test_host_root_is_seen_and_never_changed(outside):
    (outside / "file").write_text("the host's\n")
    done = vcx("run", "--root", "host", "--driver", "rxe", "--", "sh", "-ec",
               f"""cat /etc/debian_version {outside}/file
                   echo changed >{outside}/file
                   echo kept >here
                   test $(cat /etc/hostname) = vcx
                   test "$(hostname -i)" = $VCX_ADDR
                   vcx barrier alone""")
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.decode() == \
        Path("/etc/debian_version").read_text() + "the host's\n"
    assert (outside / "file").read_text() == "the host's\n"
    assert Path("here").read_text() == "kept\n"


def test_memlock_holds_for_root():
    done = vcx("run", "--memlock", "1M", "--", "bash", "-c",
               """ulimit -l
                  loopback-write -s 4096 >/dev/null && echo small
                  loopback-write -s 1048576 2>&1""")
    limit, small, refusal = done.stdout.decode().splitlines()
    assert (limit, small) == ("1024", "small"), done.stderr
    assert "Cannot allocate memory" in refusal


def test_unknown_package_is_named():
    done = vcx("run", "--package", "jq,no-such-package", "--", "true")
    assert done.returncode == 125
    assert done.stderr.endswith(b"to install for 'no-such-package'\n")


def test_build_without_namespaces(tmp_path):
    refusing = tmp_path / "bin/bwrap"
    refusing.parent.mkdir()
    refusing.write_text(f"#!/bin/sh\ntouch {tmp_path}/refused\nexit 1\n")
    refusing.chmod(0o755)
    # The build puts /usr/bin first, so this calls one of its steps.
    env = os.environ | {"PATH": f"{refusing.parent}:{os.environ['PATH']}"}
    program = tmp_path / "program"
    # Through a script, as Kbuild calls many of its tools.
    compiler = tmp_path / "compiler"
    compiler.write_text('#!/bin/sh\nexec gcc "$@"\n')
    compiler.chmod(0o755)
    subprocess.run([SOURCE / "scripts/build-step", "in-guest", compiler, "-o",
                    program, SOURCE / "examples/loopback-write.c",
                    "-libverbs"], env=env, check=True, timeout=DEADLINE)
    assert (tmp_path / "refused").exists()
    assert re.search(r"GCC: \(Debian 14\.",
                     shell(f"readelf -p .comment {program}"))


def test_doctor_finds_what_is_lacking(tmp_path):
    healthy = vcx("doctor")
    assert healthy.returncode == 0 and b"lacks" not in healthy.stdout

    (tmp_path / "file").touch()
    done = vcx("doctor",
               env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "file")})
    assert done.returncode == 1
    assert re.search(rb"^lacks +cache: .*XDG_CACHE_HOME", done.stdout, re.M)
