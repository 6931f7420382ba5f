# SPDX-License-Identifier: GPL-2.0-or-later
"""The Debian package vcx-ib-dkms."""

import re
import shutil
import tempfile
from pathlib import Path

from ..errors import note
from ..paths import DRIVER, SOURCE
from .util import output, walk, write_depfile

RECIPE = SOURCE / "packaging/vcx-ib-dkms"
LIBRARY = SOURCE / "scripts/vcxlib"
SHARED_MODULES = ["__init__.py", "errors.py", "parser.py"]
MANUAL = SOURCE / "docs/real-hosts.md"
# What a build by hand leaves in guest-driver/.
KBUILD_PRODUCTS = re.compile(
    r"\..*|.*\.(o|ko|mod|mod\.c|probe)|Module\.symvers|modules\.order"
    r"|vcx_features\.h")


def contents(version: str, loopback_write: Path) -> dict[str, Path]:
    """Map the package's paths to the files that go there."""
    source, home = f"usr/src/vcx-ib-{version}", "usr/lib/vcx-ib"
    modules = [*(LIBRARY / name for name in SHARED_MODULES),
               *(LIBRARY / "card").glob("*.py")]
    return {
        **{f"DEBIAN/{name}": RECIPE / name
           for name in ("control", "postinst", "prerm")},
        **{f"{source}/{path.relative_to(DRIVER)}": path
           for path in walk(DRIVER)
           if not KBUILD_PRODUCTS.fullmatch(path.name)},
        f"{source}/dkms.conf": RECIPE / "dkms.conf",
        **{f"{home}/vcxlib/{path.relative_to(LIBRARY)}": path
           for path in modules},
        f"{home}/vcx": RECIPE / "vcx",
        f"{home}/loopback-write": loopback_write,
        "usr/share/doc/vcx-ib-dkms/copyright": RECIPE / "copyright",
        f"usr/share/doc/vcx-ib-dkms/{MANUAL.name}": MANUAL,
    }


def place(origin: Path, path: Path, version: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(origin, path)
    if origin.parent == RECIPE:
        # dpkg takes no comments in a binary package's control file.
        text = re.sub(r"\A# SPDX.*\n", "", origin.read_text())
        path.write_text(text.replace("@VERSION@", version))


def build(target: str, version: str, loopback_write: str) -> None:
    with tempfile.TemporaryDirectory() as stage:
        for name, origin in contents(version, Path(loopback_write)).items():
            place(origin, Path(stage, name), version)
        output(["chmod", "-R", "u=rwX,go=rX,a-s", stage])
        output(["dpkg-deb", "--root-owner-group", "--build", stage, target])
    write_depfile(Path(target), RECIPE, DRIVER, LIBRARY, MANUAL.parent)
    note(f"built {Path(target).absolute()}")
