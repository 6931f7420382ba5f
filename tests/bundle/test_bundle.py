# SPDX-License-Identifier: GPL-2.0-or-later
"""A bundle runs on a host that offers it nothing, and says what it holds."""

import os
import re
import shlex
import subprocess

import pytest

from support.command import (COLD_DEADLINE, DEADLINE, LAST_SCENE, VCX,
                             complaint, shell, vcx, workflow_step)
from vcxlib.build import debian, ingredients
from vcxlib.build.paths import SOURCE
from vcxlib.build.source import source_files

MOST_BYTES = 400 << 20


@pytest.fixture
def bundled(unpacked, tmp_path):
    """Run the bundle's vcx on this host, with an empty cache."""
    def run(*words, **variables):
        return subprocess.run(
            [unpacked / "bin/vcx", *words], input=b"", capture_output=True,
            timeout=DEADLINE, cwd=tmp_path,
            env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"),
                              **variables})

    return run


def test_size(archive):
    assert archive.stat().st_size < MOST_BYTES


def test_demo_with_only_busybox(busybox):
    output = busybox.run("""
        unshare -U true || echo denied
        echo "user $(id -u), links: $(ip -o link | grep -c UP)"
        vcx/bin/vcx doctor
        vcx/bin/vcx demo""", has_network=False)
    assert "Operation not permitted\ndenied" in output
    assert "user 1234, links: 0" in output and LAST_SCENE in output
    assert "vcx: preparing" not in output


def test_cluster_and_shares_with_only_busybox(busybox):
    output = busybox.run("""
        PATH=$HOME/vcx/bin:$PATH
        mkdir work; cd work
        vcx up --nodes 2 --cpus 1 --driver mlx5
        vcx exec --all -- sh -c 'findmnt -no FSTYPE . >node$VCX_NODE'
        vcx down
        cat node0 node1
        vcx cache prune --all""", has_network=False)
    assert "virtiofs\nvirtiofs\n" in output and "removed saved/" in output


def test_user_with_no_home_and_a_read_only_bundle(busybox):
    assert "verified" in busybox.run("""
        chmod -R a-w vcx; trap 'chmod -R u+w "$OLDPWD/vcx"' EXIT
        cd /tmp; env -u HOME "$OLDPWD/vcx/bin/vcx" run -- loopback-write""")


def test_package_without_apt_is_explained(busybox):
    assert "prepare --bundle FILE --package jq" in busybox.run(
        "vcx/bin/vcx run --package jq -- true", status=125)


def test_odd_path_and_the_hosts_python_settings(bundled, tmp_path):
    (tmp_path / "argparse.py").write_text("raise SystemExit(7)")
    done = bundled("run", "--", "sh", "-c", "loopback-write >result",
                   PYTHONPATH=str(tmp_path), PYTHONHOME="/nowhere")
    assert (done.returncode, done.stderr) == (0, b"")
    assert "verified" in (tmp_path / "result").read_text()
    assert set(os.listdir(tmp_path / "cache/vcx")) <= {"logs", "saved"}


@pytest.mark.parametrize("words, said", [
    ("run --kernel newest -- true", "made without --kernel newest"),
    ("run --device nope=1 -- true", "unknown device property"),
    ("run --qemu-arg=-nope -- true", "QEMU: -nope"),
    ("prepare --bundle again.tar", "use a checkout"),
    ("bench", "made without --kernel newest"),
    ("build", "use a checkout"), ("test", "in a checkout")])
def test_refusal(bundled, words, said):
    assert said in complaint(bundled(*words.split()))


def test_host_with_apt_fetches_other_packages(unpacked, tmp_path):
    done = subprocess.run(
        [unpacked / "bin/vcx", "run", "--package", "hello", "--", "hello"],
        input=b"", capture_output=True, cwd=tmp_path, timeout=COLD_DEADLINE)
    assert done.stdout == b"Hello, world!\n", done.stderr


def test_packages_go_into_a_bundle(busybox, tmp_path):
    done = vcx("prepare", "--bundle", tmp_path / "with-jq.tar", "--package",
               "jq", timeout=COLD_DEADLINE)
    assert done.returncode == 0, done.stderr
    busybox.give(tmp_path / "with-jq.tar")
    assert busybox.run("""
        mkdir other; cd other; tar -xf ../with-jq.tar; rm ../with-jq.tar
        grep -c ^jq= vcx/share/debian-sources
        vcx/bin/vcx run --package jq -- jq -n 6*7""",
                       has_network=False).split() == ["1", "42"]


@pytest.mark.parametrize("name", [".", "missing/vcx.tar.gz"])
def test_unfit_name(name, tmp_path):
    assert "directory" in complaint(vcx("prepare", "--bundle", name,
                                        cwd=tmp_path))
    assert not os.listdir(tmp_path)


def test_it_holds_its_own_source(unpacked):
    tracked = shell("git ls-files", cwd=SOURCE).splitlines()
    assert {SOURCE / name for name in tracked} <= set(source_files())
    assert not [name for name in tracked if (SOURCE / name).read_bytes()
                != (unpacked / "lib/vcx" / name).read_bytes()]


def test_every_package_has_its_licence(unpacked):
    names = {stem.partition("_")[0] for root in (ingredients.guest_root(),
                                                 ingredients.runtime_root())
             for stem in ingredients.read_list(root.folder / "packages")}
    assert names | {"common", "qemu", "seabios"} <= set(
        os.listdir(unpacked / "share/licences"))


def test_debian_offers_the_sources(unpacked):
    wanted = (unpacked / "share/debian-sources").read_text().split()
    assert {"busybox", "glibc", "linux", "python3.13", "qemu", "rust-libc",
            "rust-virtiofsd", "seabios"} <= {word.partition("=")[0]
                                             for word in wanted}
    # Of virtiofsd's crates, some are only in Debian's snapshot archive.
    current = [word for word in wanted if not word.startswith("rust-")]
    with debian.USUAL.fresh([]):
        debian.USUAL.apt_get("source", "--print-uris", *current)


@pytest.mark.parametrize("origin", ["own", "release", "damaged"])
def test_action(archive, tmp_path, origin):
    """A script stands in for gh, and copies the release's files."""
    (tmp_path / "gh").write_text(f"""#!/bin/sh -e
        [ "$1 $2 $3 $4 $6" = "release download v1 --dir --pattern" ]
        cp {archive.parent}/$7 "$5"
        [ {origin} != damaged ] || echo >>"$5/{archive.name}"\n""")
    (tmp_path / "gh").chmod(0o755)
    paths = tmp_path / "paths"
    done = subprocess.run(
        ["sh", "-ec", workflow_step(SOURCE / "action.yml", "Set up")],
        env=os.environ | {"BUNDLE": str(archive) if origin == "own" else "",
                          "VERSION": "v1", "RUNNER_TEMP": str(tmp_path),
                          "GITHUB_PATH": str(paths),
                          "PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert (done.returncode == 0) == paths.exists() == (origin != "damaged")
    if paths.exists():
        assert shell(f"PATH=$(cat {paths}):$PATH; vcx --version") == shell(
            f"{VCX} --version")
    shell(f"rm -r {tmp_path}/vcx.*")


def test_containerfile_names_what_the_bundle_has(archive, unpacked):
    """No container engine runs it, so this follows its lines by hand."""
    lines = dict(re.findall(r"^(ADD|ARG BUNDLE|CMD|ENV)[ =](.*)",
                            (SOURCE / "Containerfile").read_text(), re.M))
    assert lines["ARG BUNDLE"] == archive.name
    target = lines["ADD"].split()[1]
    folder = re.fullmatch(rf"PATH={target}(.*):\$PATH", lines["ENV"])[1]
    program, verb = re.findall(r'"(\w+)"', lines["CMD"])
    assert f"usage: vcx {verb}" in shell(shlex.join(
        [str(unpacked.parent / folder / program), verb, "--help"]))
