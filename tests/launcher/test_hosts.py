# SPDX-License-Identifier: GPL-2.0-or-later
"""Hosts that are not Debian, and mirrors that cannot be trusted."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.command import DEADLINE, VCX, complaint, need_namespaces
from vcxlib.build import debian, host, mirrors
from vcxlib.build.paths import SOURCE
from vcxlib.cli import doctor
from vcxlib.common.errors import VcxError

PYTHON = Path("/usr/bin/python3")


def on_host(changes, *words):
    """Run vcx where a script has changed /etc and /usr/bin."""
    need_namespaces()
    script = f"""
        mkdir etc bin; cp -L /etc/os-release /etc/debian_version etc
        for name in sh env dirname readlink id; do cp /usr/bin/$name bin; done
        cp {PYTHON.resolve()} bin; ln -s {PYTHON.resolve().name} bin/python3
        {changes}
        exec bwrap --dev-bind / / --bind etc /etc --bind bin /usr/bin \
            --setenv XDG_CACHE_HOME $PWD/cache {shlex.join([str(VCX), *words])}
    """
    return subprocess.run(["sh", "-ec", script], capture_output=True,
                          stdin=subprocess.DEVNULL, timeout=DEADLINE)


@pytest.mark.parametrize("changes", [
    "rm etc/debian_version", "rm etc/* bin/python*",
    "mv bin/python3.* bin/python3.10; ln -sf python3.10 bin/python3"],
    ids=["no apt", "no Python either", "old Python"])
@pytest.mark.parametrize("verb", ["demo", "test"])
def test_other_host_is_sent_to_the_bundle(changes, verb):
    assert complaint(on_host(changes, verb)) == f"vcx: {host.UNFIT}"


@pytest.mark.parametrize("words", [["doctor"], ["demo", "--offline"]],
                         ids=" ".join)
def test_python_is_not_installed_unasked(words):
    assert "run: apt-get install python3" in complaint(
        on_host("rm bin/python*", *words))


@pytest.fixture
def apt_conf(tmp_path, monkeypatch):
    monkeypatch.delenv("VCX_MIRROR", raising=False)
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    return tmp_path / "apt.conf"


@pytest.mark.parametrize("system, expected", [("debian", "file:/own/debian/"),
                                              ("ubuntu", "file:/default")])
def test_mirror_of_a_host(system, expected, apt_conf, tmp_path, monkeypatch):
    """On Ubuntu, a source with "debian" in its address is a vendor's."""
    apt_conf.write_text(f'Dir::Etc::SourceList "{tmp_path}/sources.list";'
                        f'Dir::Etc::SourceParts "{tmp_path}/none";')
    Path("sources.list").write_text("deb file:/own/debian codename main\n")
    Path("debootstrap").write_text('DEF_MIRROR="file:/default"\n')
    monkeypatch.setattr(mirrors, "DEBOOTSTRAP", tmp_path / "debootstrap")
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: {
        "ID": system, "VERSION_CODENAME": "codename"})
    assert mirrors.find_mirror() == expected
    assert ("debootstrap" in mirrors.needs()) == (system == "ubuntu")


def test_doctor_notices_that_no_mirror_is_named(apt_conf, monkeypatch):
    apt_conf.write_text('Dir::Etc::SourceList "none";'
                        'Dir::Etc::SourceParts "none";')
    Path("debootstrap").touch()
    monkeypatch.setattr(mirrors, "DEBOOTSTRAP", Path("debootstrap"))
    monkeypatch.setattr(doctor, "is_prepared", lambda: False)
    with pytest.raises(VcxError, match="VCX_MIRROR"):
        doctor.check_mirror()


@pytest.mark.parametrize("is_signed", [True, False],
                         ids=["forged", "unsigned"])
def test_host_cannot_waive_signatures(is_signed, apt_conf, tmp_path):
    release = tmp_path / f"mirror/dists/{debian.SUITE}"
    for name in "binary-amd64/Packages", "source/Sources":
        (release / "main" / name).parent.mkdir(parents=True)
        (release / "main" / name).touch()
    if is_signed:
        with debian.USUAL.fresh([]):
            real, = debian.STATE.glob(f"lists/*_{debian.SUITE}_InRelease")
            forged = Path(shutil.copy(real, release / "InRelease"))
        forged.write_text(forged.read_text().replace("Debian", "Forger"))
    apt_conf.write_text('Acquire::AllowInsecureRepositories "true";'
                        'APT::Get::AllowUnauthenticated "true";')
    done = subprocess.run(
        [sys.executable, "-c", "from vcxlib.build import debian; "
         "debian.USUAL.update(backports=False)"], text=True,
        capture_output=True, cwd=SOURCE / "scripts",
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"),
                          "VCX_MIRROR": f"file:{tmp_path}/mirror"})
    assert done.returncode
    assert ("is not signed" if is_signed else "not have a Release file"
            ) in done.stderr
