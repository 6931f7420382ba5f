# SPDX-License-Identifier: GPL-2.0-or-later
"""Which mirror of Debian's archive to use, and whose signature to trust."""

import os
import platform
import re
from pathlib import Path

from ..common.errors import VcxError
from .util import output

# Debian's derivatives have these two packages too, with the same files.
KEYRING_PACKAGE = "debian-archive-keyring"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
DEBOOTSTRAP = Path("/usr/sbin/debootstrap")
# These have one release only, and no source packages.
INSTALLATION_MEDIA = ("cdrom:", "file:/run/live/")


def sources(*conditions: str) -> list[str]:
    """The addresses of those of apt's sources that meet the conditions."""
    return output(["apt-get", "indextargets", "--format", "$(REPO_URI)",
                   "Component: main", *conditions]).splitlines()


def host_mirror() -> str | None:
    """The mirror from which this host gets Debian, if it does."""
    release = platform.freedesktop_os_release()
    codename = release.get("VERSION_CODENAME")
    found = [uri for uri in sources("Origin: Debian", f"Codename: {codename}")
             if not uri.startswith(INSTALLATION_MEDIA)]
    # Until apt has fetched its lists, it knows no source's origin.
    if not found and release["ID"] == "debian":
        found = [uri for uri in sources("--no-release-info",
                                        f"Release: {codename}")
                 if "debian" in uri]
    return found[0] if found else None


def chosen_mirror() -> str | None:
    return os.environ.get("VCX_MIRROR") or host_mirror()


def default_mirror() -> str:
    """The one that debootstrap takes when it is given none."""
    found = re.search(r'^DEF_MIRROR="(.+)"$', DEBOOTSTRAP.read_text(), re.M)
    if not found:
        raise VcxError("neither apt nor debootstrap names a Debian mirror; "
                       "put the URL of one in VCX_MIRROR")
    return found[1]


def find_mirror() -> str:
    """The host must have the packages that needs() lists."""
    return chosen_mirror() or default_mirror()


def needs() -> list[str]:
    return [KEYRING_PACKAGE, *([] if chosen_mirror() else [DEBOOTSTRAP.name])]
