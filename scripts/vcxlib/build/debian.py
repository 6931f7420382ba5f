# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian 13's packages, fetched without root and without the host's apt
state.  The host's apt settings, such as proxies, still apply."""

import contextlib
import os
import platform
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote

from ..common.errors import VcxError, note
from .paths import CACHE
from .util import locked, output

SUITE = "trixie"
BACKPORTS = f"{SUITE}-backports"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
INDEX_LIFETIME = 3600
STATE = CACHE / "apt"
ARCHIVES = STATE / "archives"


def find_mirror() -> str:
    """Return the Debian mirror that the host itself uses."""
    if mirror := os.environ.get("VCX_MIRROR"):
        return mirror
    codename = platform.freedesktop_os_release().get("VERSION_CODENAME")
    for line in output(["apt-get", "indextargets", "--no-release-info",
                        "--format", "$(RELEASE) $(COMPONENT) $(REPO_URI)"]
                       ).splitlines():
        release, component, uri = line.split(maxsplit=2)
        if release == codename and component == "main" and "debian" in uri:
            return uri
    raise VcxError("apt's sources name no Debian mirror; "
                   "put the URL of one in VCX_MIRROR")


def apt_get(*args: str, cwd: Path | None = None) -> str:
    return output(["apt-get", "-c", STATE / "apt.conf", "-qq", *args], cwd=cwd)


@contextlib.contextmanager
def fresh_index(packages: Sequence[str]) -> Iterator[None]:
    """Hold the private apt state, with an index that matches the mirror.

    A mirror needs to have the backports only if they are asked for.
    """
    backports = any(name.endswith(f"/{BACKPORTS}") for name in packages)
    with locked(STATE, "downloading from Debian"):
        stamp = STATE / "updated"
        if (not stamp.exists()
                or time.time() - stamp.stat().st_mtime > INDEX_LIFETIME
                or backports
                and BACKPORTS not in (STATE / "sources.list").read_text()):
            stamp.unlink(missing_ok=True)
            update_index(backports)
            stamp.touch()
        yield


def update_index(backports: bool) -> None:
    for folder in STATE / "lists", ARCHIVES:
        (folder / "partial").mkdir(parents=True, exist_ok=True)
    (STATE / "empty").mkdir(exist_ok=True)
    (STATE / "status").touch()
    mirror = f"[signed-by={KEYRING}] {find_mirror()}"
    # apt takes a package from the backports only if told to.
    (STATE / "sources.list").write_text("".join(
        f"{kind} {mirror} {suite} main\n" for kind in ("deb", "deb-src")
        for suite in ([SUITE, BACKPORTS] if backports else [SUITE])))
    (STATE / "apt.conf").write_text(f"""
        #clear APT::Update;
        #clear APT::Architectures;
        #clear APT::Default-Release;
        #clear DPkg;
        APT::Architecture "amd64";
        APT::Architectures {{ "amd64"; }};
        APT::Install-Recommends "false";
        APT::Sandbox::User "root";
        APT::Update::Error-Mode "any";
        Acquire::Languages "none";
        Acquire::Retries "3";
        Dir::Cache "{STATE}";
        Dir::Cache::pkgcache "pkgcache.bin";
        Dir::Etc::Preferences "{STATE}/status";
        Dir::Etc::PreferencesParts "{STATE}/empty";
        Dir::Etc::SourceList "{STATE}/sources.list";
        Dir::Etc::SourceParts "{STATE}/empty";
        Dir::State "{STATE}";
        Dir::State::status "{STATE}/status";
    """.replace("\n        ", "\n"))
    apt_get("update")


def package_name(deb: Path) -> str:
    return deb.name.partition("_")[0]


def fetch_closure(packages: Sequence[str]) -> list[Path]:
    """Download packages and all that they depend on, in apt's order."""
    with fresh_index(packages), tempfile.TemporaryDirectory() as nothing:
        # apt lists only what it lacks, so show it an empty archive.
        listing = apt_get("install", "--print-uris", "-o",
                          f"Dir::Cache::Archives={nothing}", *packages)
        debs = [ARCHIVES / line.split()[1] for line in listing.splitlines()]
        if missing := sum(not deb.exists() for deb in debs):
            note(f"downloading {missing} Debian packages")
        apt_get("install", "--download-only", *packages)
    return debs


def lacking(packages: Sequence[str], present: Sequence[str]) -> set[str]:
    """What packages add to a system whose files had the stems in present."""
    with fresh_index(packages), tempfile.NamedTemporaryFile("w") as status:
        for stem in present:
            name, version, architecture = unquote(stem).split("_")
            status.write(f"Package: {name}\nStatus: install ok installed\n"
                         f"Version: {version}\n"
                         f"Architecture: {architecture}\n\n")
        status.flush()
        plan = apt_get("install", "--simulate", "-o", "Dir::Cache::pkgcache=",
                       "-o", f"Dir::State::status={status.name}", *packages)
    return set(re.findall(r"^Inst (\S+)", plan, re.MULTILINE))


def fetch(packages: Sequence[str], folder: Path) -> list[Path]:
    """Download just these packages."""
    with fresh_index(packages):
        apt_get("download", *packages, cwd=folder)
    return sorted(folder.glob("*.deb"))


def unknown_among(packages: Sequence[str]) -> list[str]:
    """Return the names that no package has, or alone provides."""
    def are_known(*names: str) -> bool:
        return not subprocess.call(
            ["apt-get", "-c", STATE / "apt.conf", "install", "--print-uris",
             "-o", "APT::Cmd::Pattern-Only=true", "-qq", *names],
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    with fresh_index(packages):
        return ([] if are_known(*packages) else
                [name for name in packages if not are_known(name)])


def fetch_tarballs(source_package: str, folder: Path) -> None:
    with fresh_index([source_package]):
        # Not the .dsc, which mirrors sometimes lack.
        for part in "--tar-only", "--diff-only":
            apt_get("source", "--download-only", part, source_package,
                    cwd=folder)


def unpack(debs: Sequence[Path], root: Path) -> None:
    """Put the packages' files in root, running none of their scripts."""
    def unpack_one(deb: Path) -> None:
        with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", deb],
                              stdout=subprocess.PIPE) as reader:
            status = subprocess.call(
                ["tar", "-xp", "--no-same-owner", "--keep-directory-symlink",
                 "-C", root], stdin=reader.stdout)
        if status or reader.returncode:
            raise VcxError(f"cannot unpack {deb}")

    root.mkdir(exist_ok=True)
    # base-files brings the links from /bin and /lib into /usr.
    first = [deb for deb in debs if package_name(deb) == "base-files"]
    rest = sorted(set(debs) - set(first), key=lambda deb: -deb.stat().st_size)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(unpack_one, first))
        list(pool.map(unpack_one, rest))
