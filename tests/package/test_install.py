# SPDX-License-Identifier: GPL-2.0-or-later
"""Each way to get vcx leads to a working command."""

import re
from pathlib import Path

import pytest

from support.command import LAST_SCENE, shell, vcx
from vcxlib.build import debs
from vcxlib.build.paths import SOURCE
from vcxlib.build.source import copy_source


def test_demo_from_the_package(installed, user):
    assert LAST_SCENE in user.run("cd work; vcx demo")


@pytest.mark.parametrize("architecture", ["any", "all"])
def test_lintian_finds_nothing(architecture):
    shell("lintian --fail-on error,warning *.changes",
          cwd=debs.workshop(architecture))


def test_source_package(tmp_path):
    copy_source(tmp_path / "vcx")
    shell("dpkg-source --build vcx; lintian --fail-on error,warning vcx_*.dsc",
          cwd=tmp_path)


def test_installed_vcx_builds_the_drivers_package(installed, user):
    assert "./usr/lib/vcx-ib/build-module" in user.run("""
        VCX_BUILD_DIR=$HOME/dkms vcx build dkms
        dpkg-deb --contents dkms/packaging/vcx-ib-dkms_*.deb""")


def test_demo_from_a_clone_without_namespaces(user):
    shell(f"git -C {SOURCE} bundle create {user.home}/bundle HEAD")
    output = user.run("""
        git clone --bare bundle origin
        git clone "file://$HOME/origin" clone
        cd work
        export XDG_CACHE_HOME=$HOME/empty-cache
        bwrap --dev-bind / / --unshare-user --disable-userns sh -ec '
            ../clone/scripts/vcx doctor; ../clone/scripts/vcx demo'""")
    assert "user namespaces: denied" in output
    assert LAST_SCENE in output


def test_meson_install_can_be_moved(tmp_path):
    shell(f"meson install --no-rebuild --destdir {tmp_path}",
          cwd=debs.workshop("any") / "build")
    program, = filter(Path.is_symlink, tmp_path.glob("**/bin/vcx"))
    assert "cache" in shell(f"{program} doctor")
    assert "netdev" in shell(
        f"{program.parent}/qemu-system-x86_64-vcx -device vcx,help")
    assert (program.parents[1] / "share/doc/vcx/docs/ci.md").exists()


def test_man_page_has_every_verb(installed):
    verbs = re.findall(r"^    (\S+)", vcx("--help").stdout.decode(), re.M)
    page = shell("LC_ALL=C man --warnings -l /usr/share/man/man1/vcx.1.gz")
    assert "warning:" not in page and "demo" in verbs
    assert [verb for verb in verbs
            if not re.search(rf"^ +{verb}\b", page, re.M)] == []


@pytest.mark.parametrize("typed, offered", [
    ("d", "demo doctor down"),
    ("--v", "--version"),
    ("run --mem", "--memlock --memory"),
    ("run --root ''", "guest host"),
    ("shell --driver m", "mlx5"),
    ("fault a", "add"),
    ("fault add --do", "--domain"),
    ("cache p", "prune"),
    ("cache prune --d", "--dry-run"),
    ("show mk", "mkeys"),
    ("run -- ls --m", ""),
])
def test_completion(installed, typed, offered, tmp_path):
    (tmp_path / "script").write_text(f"""
        . /usr/share/bash-completion/completions/vcx
        COMP_WORDS=(vcx {typed})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _vcx vcx
        echo "${{COMPREPLY[@]}}" """)
    assert sorted(shell(f"bash {tmp_path}/script").split()) == offered.split()
