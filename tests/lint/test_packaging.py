# SPDX-License-Identifier: GPL-2.0-or-later
"""debian/ agrees with the launcher and with meson."""

import re

from vcxlib import VERSION
from vcxlib.build import host, mirrors
from vcxlib.build.paths import SOURCE
from vcxlib.build.source import source_files

DEBIAN = SOURCE / "debian"
# Every host that builds Debian packages has these.
TAKEN_FOR_GRANTED = {"gcc", "libc6-dev", "make", "patch", "xz-utils"}


def first_field(name):
    value = re.search(rf"^{name}:(.*(?:\n .*)*)",
                      (DEBIAN / "control").read_text(), re.M)[1]
    return {each.split()[0] for each in value.split(",")}


def test_versions_agree():
    assert (DEBIAN / "changelog").read_text().startswith(f"vcx ({VERSION}) ")
    assert f"version: '{VERSION}'" in (SOURCE / "meson.build").read_text()


def test_dependencies_leave_vcx_nothing_to_install():
    always = {*host.GUEST_PACKAGES, mirrors.KEYRING_PACKAGE}
    assert always | set(host.FIRMWARE_PACKAGES) <= first_field("Depends")
    assert always | set(host.PACKAGED_QEMU_PACKAGES) <= (
        first_field("Build-Depends-Arch") | TAKEN_FOR_GRANTED)


def test_meson_installs_all_of_debian():
    recipe = (SOURCE / "packaging/meson.build").read_text()
    assert not [path.name for path in source_files()
                if path.parent == DEBIAN and f"'{path.name}'" not in recipe]
