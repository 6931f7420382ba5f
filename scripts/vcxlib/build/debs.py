# SPDX-License-Identifier: GPL-2.0-or-later
"""The Debian packages vcx and vcx-ib-dkms."""

import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ..common.errors import note
from . import host
from .paths import BUILD, DRIVER, LIBRARY, REAL_HOST_CODE, SOURCE
from .util import output, walk, write_depfile

PACKAGING = SOURCE / "packaging"
DKMS_RECIPE = PACKAGING / "vcx-ib-dkms"
COPYRIGHT = PACKAGING / "copyright"
SURVEY = SOURCE / "survey"
MANUAL = SOURCE / "docs/real-hosts.md"
# What a build by hand leaves in guest-driver/.
KBUILD_PRODUCTS = re.compile(
    r"\..*|.*\.(o|ko|mod|mod\.c|probe)|Module\.symvers|modules\.order"
    r"|vcx_features\.h")


def control_files(recipe: Path) -> dict[str, Path]:
    return {**{f"DEBIAN/{name}": recipe / name
               for name in ("control", "postinst", "prerm")},
            f"usr/share/doc/{recipe.name}/copyright": COPYRIGHT}


def dkms_contents(version: str) -> dict[str, Path]:
    source, home = f"usr/src/vcx-ib-{version}", "usr/lib/vcx-ib"
    modules = [LIBRARY / "__init__.py",
               *(path for folder in REAL_HOST_CODE for path in walk(folder))]
    return {
        **control_files(DKMS_RECIPE),
        **{f"{source}/{path.relative_to(DRIVER)}": path
           for path in walk(DRIVER)
           if not KBUILD_PRODUCTS.fullmatch(path.name)},
        f"{source}/dkms.conf": DKMS_RECIPE / "dkms.conf",
        **{f"{home}/vcxlib/{path.relative_to(LIBRARY)}": path
           for path in modules},
        f"{home}/vcx": DKMS_RECIPE / "vcx",
        **{f"{home}/survey/{path.relative_to(SURVEY)}": path
           for path in walk(SURVEY) if path.suffix in (".c", ".h")},
        **{f"etc/kernel/{event}.d/vcx-ib": DKMS_RECIPE / "kernel-hook"
           for event in ("postinst", "header_postinst")},
        f"usr/share/doc/vcx-ib-dkms/{MANUAL.name}": MANUAL,
        "usr/share/doc/vcx-ib-dkms/survey.md": MANUAL.with_name("survey.md"),
    }


def pack(target: str, stage: Path, contents: Mapping[str, Path],
         **values: str) -> None:
    """Add contents, a map from the package's paths to files, and pack all.

    The values replace each @NAME@ in the files from packaging/.
    """
    for name, origin in contents.items():
        path = stage / name
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(origin, path)
        if origin.is_relative_to(PACKAGING):
            # dpkg takes no comments in a binary package's control file.
            text = re.sub(r"\A# SPDX.*\n", "", origin.read_text())
            path.write_text(re.sub("@([A-Z]+)@",
                                   lambda match: values[match[1]], text))
    output(["chmod", "-R", "u=rwX,go=rX,a-s", stage])
    output(["dpkg-deb", "--root-owner-group", "--build", stage, target])
    note(f"built {Path(target).absolute()}")


def build_dkms(target: str, version: str) -> None:
    with tempfile.TemporaryDirectory() as stage:
        pack(target, Path(stage), dkms_contents(version), VERSION=version)
    write_depfile(Path(target), PACKAGING, DRIVER, LIBRARY, SURVEY,
                  MANUAL.parent)


def libraries_of(program: Path, scratch: Path) -> str:
    """Return the dependencies on packages that program needs here."""
    (scratch / "debian").mkdir()
    (scratch / "debian/control").touch()
    return output(["dpkg-shlibdeps", "-O", program],
                  cwd=scratch).strip().partition("=")[2]


def build_vcx(target: str, version: str, prefix: str, qemu: str) -> None:
    """Pack what `meson install` installs, moved to /usr."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        stage = scratch / "stage"
        output(["meson", "install", "--no-rebuild", "--destdir",
                scratch / "installed"], cwd=BUILD)
        stage.mkdir()
        (scratch / f"installed{prefix}").rename(stage / "usr")
        # postinst makes it an alternative, as vcx-ib-dkms has one too.
        (stage / "usr/bin/vcx").unlink()
        output(["gzip", "-9n", *stage.glob("usr/share/man/*/*")])
        depends = [libraries_of(Path(qemu).absolute(), scratch),
                   *host.GUEST_PACKAGES, *host.FIRMWARE_PACKAGES]
        pack(target, stage, control_files(PACKAGING / "vcx"), VERSION=version,
             DEPENDS=", ".join(depends))
