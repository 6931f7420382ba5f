# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's packages, fetched without root and without the host's apt
state.  The host's apt settings, such as proxies, still apply, except for
those that would accept a package without Debian's signature."""

import contextlib
import dataclasses
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote

from ..common.errors import VcxError, note
from . import host
from .mirrors import KEYRING, find_mirror
from .paths import CACHE
from .usage import hold
from .util import locked, output

SUITE = "trixie"
OLD_SUITE = "bookworm"
BACKPORTS = f"{SUITE}-backports"
INDEX_LIFETIME = 3600
STATE = CACHE / "apt"
# In a folder of the cache, this file lists the source packages of what the
# folder holds, each as NAME=VERSION.
SOURCES = "debian-sources"


@dataclasses.dataclass(frozen=True)
class Index:
    """apt's private state for one release of Debian on one architecture."""

    suite: str = SUITE
    architecture: str = "amd64"

    @property
    def state(self) -> Path:
        return (STATE if self == Index()
                else CACHE / f"apt-{self.suite}-{self.architecture}")

    @property
    def archives(self) -> Path:
        return self.state / "archives"

    def apt_get(self, *args: str | Path, cwd: Path | None = None) -> str:
        return output(["apt-get", "-c", self.state / "apt.conf", "-qq", *args],
                      cwd=cwd)

    @contextlib.contextmanager
    def fresh(self, packages: Sequence[str]) -> Iterator[None]:
        """Hold the state, with an index that matches the mirror.

        A mirror needs to have the backports only if they are asked for.
        """
        backports = any(name.endswith(f"/{BACKPORTS}") for name in packages)
        sources, stamp = self.state / "sources.list", self.state / "updated"
        with locked(self.state, "downloading from Debian"):
            if (not stamp.exists()
                    or time.time() - stamp.stat().st_mtime > INDEX_LIFETIME
                    or backports and BACKPORTS not in sources.read_text()):
                stamp.unlink(missing_ok=True)
                self.update(backports)
                stamp.touch()
            hold(self.state,
                 f"downloads from Debian {self.suite} for {self.architecture}")
            yield

    def update(self, backports: bool) -> None:
        host.install(host.download_packages())
        state = self.state
        for folder in state / "lists", self.archives:
            (folder / "partial").mkdir(parents=True, exist_ok=True)
        (state / "empty").mkdir(exist_ok=True)
        (state / "status").touch()
        mirror = f"[signed-by={KEYRING}] {find_mirror()}"
        # apt takes a package from the backports only if told to.
        (state / "sources.list").write_text("".join(
            f"{kind} {mirror} {suite} main\n" for kind in ("deb", "deb-src")
            for suite in [self.suite, *([BACKPORTS] if backports else [])]))
        (state / "apt.conf").write_text(f"""
            #clear APT::Update;
            #clear APT::Architectures;
            #clear APT::Default-Release;
            #clear DPkg;
            APT::Architecture "{self.architecture}";
            APT::Architectures {{ "{self.architecture}"; }};
            APT::Get::AllowUnauthenticated "false";
            APT::Install-Recommends "false";
            APT::Sandbox::User "root";
            APT::Update::Error-Mode "any";
            Acquire::AllowDowngradeToInsecureRepositories "false";
            Acquire::AllowInsecureRepositories "false";
            Acquire::AllowWeakRepositories "false";
            Acquire::Languages "none";
            Acquire::Retries "3";
            Dir::Cache "{state}";
            Dir::Cache::pkgcache "pkgcache.bin";
            Dir::Etc::Preferences "{state}/status";
            Dir::Etc::PreferencesParts "{state}/empty";
            Dir::Etc::SourceList "{state}/sources.list";
            Dir::Etc::SourceParts "{state}/empty";
            Dir::State "{state}";
            Dir::State::status "{state}/status";
        """.replace("\n            ", "\n"))
        self.apt_get("update")

    def closure(self, packages: Sequence[str]) -> list[Path]:
        """The archive's paths for packages and their dependencies."""
        with tempfile.TemporaryDirectory() as nothing:
            # apt lists only what it lacks, so show it an empty archive.
            listing = self.apt_get("install", "--print-uris", "-o",
                                   f"Dir::Cache::Archives={nothing}",
                                   *packages)
        return [self.archives / line.split()[1]
                for line in listing.splitlines()]


USUAL = Index()


def package_name(deb: Path) -> str:
    return deb.name.partition("_")[0]


def fetch_closure(packages: Sequence[str], index: Index = USUAL) -> list[Path]:
    """Download packages and all that they depend on, in apt's order."""
    with index.fresh(packages):
        debs = index.closure(packages)
        if missing := sum(not deb.exists() for deb in debs):
            note(f"downloading {missing} Debian packages")
        index.apt_get("install", "--download-only", *packages)
    return debs


def fetch_matching(pattern: str, packages: Sequence[str],
                   index: Index = USUAL) -> list[Path]:
    """Download those dependencies whose file names match pattern.

    The names of a kernel's packages change with each of its versions.
    """
    with index.fresh(packages):
        debs = [deb for deb in index.closure(packages)
                if re.match(pattern, deb.name)]
        if missing := [deb for deb in debs if not deb.exists()]:
            note(f"downloading {len(missing)} Debian packages")
            # Elsewhere first, so that the archive has only complete files.
            with tempfile.TemporaryDirectory(dir=index.state) as downloads:
                index.apt_get("download", *(
                    "=".join(unquote(deb.name).split("_")[:2])
                    for deb in missing), cwd=Path(downloads))
                for deb in missing:
                    Path(downloads, deb.name).rename(deb)
    return debs


def lacking(packages: Sequence[str], present: Sequence[str]) -> set[str]:
    """What apt would add to a system that has each NAME_VERSION_ARCH."""
    with USUAL.fresh(packages), tempfile.NamedTemporaryFile("w") as status:
        for stem in present:
            name, version, architecture = unquote(stem).split("_")
            status.write(f"Package: {name}\nStatus: install ok installed\n"
                         f"Version: {version}\n"
                         f"Architecture: {architecture}\n\n")
        status.flush()
        plan = USUAL.apt_get(
            "install", "--simulate", "-o", "Dir::Cache::pkgcache=",
            "-o", f"Dir::State::status={status.name}", *packages)
    return set(re.findall(r"^Inst (\S+)", plan, re.MULTILINE))


def fetch(packages: Sequence[str], folder: Path) -> list[Path]:
    """Download just these packages."""
    with USUAL.fresh(packages):
        USUAL.apt_get("download", *packages, cwd=folder)
    return sorted(folder.glob("*.deb"))


def unknown_among(packages: Sequence[str]) -> list[str]:
    """Return the names that apt cannot resolve to a single package."""
    def are_known(*names: str) -> bool:
        return not subprocess.call(
            ["apt-get", "-c", STATE / "apt.conf", "install", "--print-uris",
             "-o", "APT::Cmd::Pattern-Only=true", "-qq", *names],
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    with USUAL.fresh(packages):
        return ([] if are_known(*packages) else
                [name for name in packages if not are_known(name)])


def fetch_tarballs(source_package: str, folder: Path) -> None:
    with USUAL.fresh([source_package]):
        # Not the .dsc, which mirrors sometimes lack.
        for part in "--tar-only", "--diff-only":
            USUAL.apt_get("source", "--download-only", part, source_package,
                          cwd=folder)


def record_sources(debs: Sequence[Path], folder: Path) -> None:
    """With those of what is linked statically.  A bundle must name them."""
    fields = ("${source:Package} (= ${source:Version}), ${Built-Using}, "
              "${Static-Built-Using}")
    with (folder / SOURCES).open("a") as record:
        for deb in debs:
            listing = output(["dpkg-deb", "--show", "--showformat", fields,
                              deb])
            record.writelines(f"{name}={version}\n" for name, version
                              in re.findall(r"(\S+) \(= (\S+)\)", listing))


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
