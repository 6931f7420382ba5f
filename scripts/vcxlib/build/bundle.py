# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx prepare --bundle`: one archive that runs on any x86-64 Linux.

It is laid out like an installed vcx, with QEMU, the guests and a Python of
its own in lib/vcx/bundled.  All programs run on Debian 13's libraries.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..common.errors import VcxError, note
from . import debian, host, ingredients, layers, project, system
from .cache import workplace
from .copies import copy_qemu, copy_system, require_usual_qemu
from .ingredients import KEEP_PATH, LIBRARIES, ROOTS
from .kernel import DEBUG_KERNELS, debug_kernel
from .paths import BUNDLED, CACHE, INSTALLED_QEMU, KERNELS, SOURCE
from .source import copy_source
from .util import link, locked, output, walk

TEMPLATES = SOURCE / "packaging/bundle"
QEMU_NAME = "qemu-system-x86_64-vcx"
PYTHON = "python3.13"
HOME = "lib/vcx"
RUNTIME = f"{HOME}/{BUNDLED.name}/runtime"
# Of the runtime's packages, only these files are needed.
RUNTIME_FOLDERS = [LIBRARIES, f"usr/lib/{PYTHON}"]
RUNTIME_PROGRAMS = [f"usr/bin/{PYTHON}", "usr/bin/setpriv",
                    "usr/libexec/virtiofsd"]
QEMU_LICENCES = ["COPYING", "COPYING.LIB", "LICENSE"]
# By the end of the archive's name: a host's package, and its command.
GZIP = "gzip", "gzip --no-name"
XZ, ZSTD = ("xz-utils", "xz --threads=0"), ("zstd", "zstd -T0 -12")
COMPRESSORS = {".tar": ("coreutils", "cat"), ".txz": XZ, ".xz": XZ,
               ".bz2": ("bzip2", "bzip2"), ".tzst": ZSTD, ".zst": ZSTD}


def add_launcher(top: Path) -> None:
    copy_source(top / HOME)
    link(top / "bin/vcx", Path("..", HOME, "scripts/vcx"))
    shutil.copy(TEMPLATES / QEMU_NAME, top / "bin")
    link(top / HOME / INSTALLED_QEMU.name, Path("../../bin", QEMU_NAME))
    shutil.copy(TEMPLATES / "README", top)


def add_runtime(top: Path) -> None:
    tree, runtime = ingredients.runtime_root().tree, top / RUNTIME
    for name in RUNTIME_FOLDERS:
        shutil.copytree(tree / name, runtime / name, symlinks=True,
                        ignore=shutil.ignore_patterns("gconv", "security"))
    for name in RUNTIME_PROGRAMS:
        (runtime / name).parent.mkdir(exist_ok=True)
        shutil.copy(tree / name, runtime / name)
    # These would lead to the host's files.
    for path in list(walk(runtime)):
        if path.is_symlink() and not path.resolve().is_relative_to(runtime):
            path.unlink()
    shutil.copy(ingredients.virtiofsd() / LIBRARIES / KEEP_PATH,
                runtime / LIBRARIES)
    link(runtime.with_name("virtiofsd"), Path(runtime.name))
    copy_qemu(runtime / "usr/bin", runtime / "usr/share/qemu")


def compile_python(top: Path) -> None:
    """The bundle may be read-only, and unpacking may change time stamps."""
    output([top / HOME / "scripts/run-bundled",
            top / RUNTIME / "usr/bin" / PYTHON, PYTHON, "-ESB", "-m",
            "compileall", "-q", "-s", top, "--invalidation-mode=checked-hash",
            top / RUNTIME / "usr/lib" / PYTHON, top / HOME / "scripts/vcxlib"])


def check_qemu(top: Path) -> None:
    done = subprocess.run([top / "bin" / QEMU_NAME, "--version"], text=True,
                          env=os.environ | {"LD_BIND_NOW": "1"},
                          capture_output=True, check=False)
    if done.returncode:
        raise VcxError("this host's QEMU does not run on Debian 13's "
                       "libraries, so make the bundle on Debian 12 or 13: "
                       + done.stderr.partition("\n")[0])


def add_guests(top: Path, kernels: Sequence[str],
               packages: Sequence[str]) -> list[Path]:
    """Return the folders of the cache that they come from."""
    bundled = top / HOME / BUNDLED.name
    origins = []
    for kernel in kernels:
        files = system.as_built(kernel)
        (bundled / kernel).mkdir()
        copy_system(files, bundled / kernel)
        origins.append(files.root.parent)
        if kernel in DEBUG_KERNELS:
            origins.append(debug_kernel(kernel).folder)
        if packages:
            layer = layers.of_packages(packages, files.root, files.packages)
            shutil.copytree(layer.parent, bundled / layer.parent.name,
                            dirs_exist_ok=True)
            origins.append(layer.parent)
    return origins


def add_licences(folder: Path, kernels: Sequence[str]) -> None:
    guest = ingredients.guest_root().tree
    trees = [guest, ingredients.runtime_root().tree, ingredients.qemu_tools(),
             *(ROOTS[name]().tree for name in kernels if name in ROOTS)]
    shutil.copytree(guest / "usr/share/common-licenses", folder / "common")
    for tree in trees:
        for package in (tree / "usr/share/doc").iterdir():
            if (package / "copyright").exists():
                shutil.copyfile(package / "copyright", folder / package.name)
    (folder / "qemu").mkdir()
    for name in QEMU_LICENCES:
        shutil.copy(ingredients.qemu_source() / name, folder / "qemu")


def list_sources(path: Path, origins: Sequence[Path]) -> None:
    names = {name for folder in origins
             for name in ingredients.read_list(folder / debian.SOURCES)}
    path.write_text("".join(f"{name}\n" for name in sorted(names)))


def lay_out(top: Path, kernels: Sequence[str],
            packages: Sequence[str]) -> None:
    add_launcher(top)
    add_runtime(top)
    check_qemu(top)
    compile_python(top)
    origins = add_guests(top, kernels, packages)
    add_licences(top / "share/licences", kernels)
    list_sources(top / "share" / debian.SOURCES,
                 [*origins, ingredients.runtime_root().folder,
                  ingredients.qemu_tools(), ingredients.qemu_source()])


def check_target(archive: Path) -> None:
    """Before the build, which may take minutes."""
    if archive.exists() and not archive.is_file():
        raise VcxError(f"--bundle needs the name of a file, and {archive} is "
                       "a directory or a device")
    if not (archive.parent.is_dir() and os.access(archive.parent, os.W_OK)):
        raise VcxError(f"cannot write {archive}: {archive.parent} is not a "
                       "directory that you can write to")


def make(archive: Path, kernel: str, packages: Sequence[str]) -> None:
    """The stock kernel is always in it, since the demo needs that."""
    archive = archive.resolve()
    check_target(archive)
    require_usual_qemu()
    kernels = list(dict.fromkeys(["stock", kernel]))
    project.build(["qemu", *(KERNELS[name] for name in kernels)])
    package, compressor = COMPRESSORS.get(archive.suffix.lower(), GZIP)
    host.install([package])

    with (locked(CACHE / "bundle", "making a bundle"),
          workplace("bundle", resume=False) as stage,
          tempfile.TemporaryDirectory(dir=archive.parent) as beside):
        lay_out(stage.resolve() / "vcx", kernels, packages)
        note(f"writing {archive}")
        # A failure leaves an earlier bundle as it was.
        partial = Path(beside, "bundle")
        output(["tar", "--create", "--force-local", "--file", partial,
                "--use-compress-program", compressor, "--sort=name",
                "--owner=0", "--group=0", "--numeric-owner",
                "--mode=u=rwX,go=rX,a-s", "vcx"], cwd=stage)
        partial.replace(archive)
    note(f"the bundle has {archive.stat().st_size >> 20} MiB")
