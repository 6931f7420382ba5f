# SPDX-License-Identifier: GPL-2.0-or-later
"""Bad input gets one line that names the word and the choices."""

import pytest

from command import complaint, vcx


@pytest.mark.parametrize("arguments, words", [
    ("launch", ["launch", "demo", "shell"]),
    ("test everything", ["everything", "lint", "qtest"]),
    ("bench speed", ["speed", "loopback-bw", "boot"]),
    ("build kernel", ["kernel", "module"]),
    ("show keys", ["keys", "mkeys", "commands"]),
    ("show mkeys --qmp absent", ["absent"]),
    ("fault remove", ["remove", "add", "clear"]),
    ("show mkeys --connect qemu:///session", ["--domain"]),
    ("run", ["COMMAND"]),
    ("run true", ["true", "--"]),
])
def test_bad_verb(arguments, words):
    line = complaint(vcx(*arguments.split()))
    assert all(word in line for word in words), line


@pytest.mark.parametrize("options, words", [
    ("--drive vcx", ["--drive'", "--driver", "--fault"]),
    ("--driver mlx4", ["mlx4", "vcx", "mlx5", "rxe"]),
    ("--driver vcx,rxe --nodes 3", ["2 drivers", "3 nodes"]),
    ("--nodes 9", ["'9'", "1 to 8"]),
    ("--nodes 2 --internet", ["--internet"]),
    ("--nodes 2 --fault cmd=any,node=2", ["'2'", "0, 1"]),
    ("--kernel absent", ["absent", "stock", "build folder"]),
    ("--kernel .", [".config"]),
    ("--root other", ["other", "guest", "host"]),
    ("--package a/b", ["a/b", "package"]),
    ("--package jq --root host", ["--package", "--root host"]),
    ("--memlock much", ["much", "64K"]),
    ("--print-command --nodes 3", ["one node or two"]),
    ("--mkey-cache hot", ["hot", "warm", "cold", "off"]),
    ("--accel hvf", ["hvf", "tcg", "kvm"]),
    ("--cpus 0", ["'0'", "1 to 255"]),
    ("--mtu huge", ["huge", "1280"]),
    ("--memory 1K", ["1K", "512M"]),
    ("--timeout nan", ["nan", "seconds"]),
    ("--env HOME", ["HOME", "KEY=VALUE"]),
    ("--user no-such-user", ["no-such-user", "nobody"]),
    ("--share absent:ro", ["absent", "FOLDER"]),
    ("--share /usr", ["/usr", "hide"]),
    ("--share /lib", ["/lib", "hide"]),
    ("--share --", ["'--'", "FOLDER"]),
    ("--name a/b", ["a/b", "letters"]),
    ("--console absent/log", ["absent/log"]),
    ("--qemu-arg -no-such", ["-no-such"]),
    ("--device mac", ["'mac'", "KEY=VALUE"]),
    ("--device colour=red", ["colour", "faults", "mac"]),
    ("--device mac=nonsense", ["nonsense"]),
    ("--device faults=cmd=MAKE_KEY", ["MAKE_KEY"]),
    ("--fault cmd=MAKE_KEY", ["MAKE_KEY", "CREATE_MKEY"]),
    ("--fault cmd=CREATE_MKEY,twice=1", ["twice", "count"]),
    ("--device firmware-timing=slow", ["slow", "card"]),
    ("--sweep cmd=MAKE_KEY", ["--sweep", "MAKE_KEY", "CREATE_MKEY"]),
    ("--sweep cmd=any,count=1", ["'count'"]),
    ("--sweep link", ["link", "cmd"]),
    ("--sweep cmd=any --nodes 2", ["single node"]),
    ("--fault cmd=any --driver rxe", ["rxe", "mlx5"]),
])
def test_bad_option_boots_nothing(options, words, tmp_path):
    console = tmp_path / "console"
    line = complaint(vcx("run", "--console", console, *options.split(),
                         "--", "true"))
    assert all(word in line for word in words), line
    assert not console.exists() or not console.read_text()
