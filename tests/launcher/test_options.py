# SPDX-License-Identifier: GPL-2.0-or-later
"""Options take what people type, and name the choices if they cannot."""

import os
import re
from pathlib import Path

import pytest

from support.command import complaint, vcx
from vcxlib.build.paths import SOURCE
from vcxlib.cli.machines import shares_from
from vcxlib.cli.main import make_parser
from vcxlib.vm.machine import Share


def parse(*words):
    return make_parser([]).parse_args(["run", *words])


@pytest.mark.parametrize("option, words, meaning", [
    ("memory", "4G 4g 4GB 4gb 4GiB 4Gi 4096 4096MB 4194304K", "4096M"),
    ("memory", "1.5G 1.50GiB 1536M", "1536M"),
    ("memory", "0.3G", "308M"),
    ("memlock", "1536 1536kB 1.5M 1.5MiB 1572864B", 1536 << 10),
    ("memlock", "0 0K", 0),
    ("memlock", "unlimited UNLIMITED infinity", None),
    ("timeout", "300 3e2 300s 5m 5M 5min 4m60s 300000ms", 300),
    ("timeout", "1.5h 1h30m 90minutes", 5400),
    ("timeout", "0 0s", 0),
    ("driver", "mlx5 MLX5 mlx5_ib MLX5-IB", ["mlx5"]),
    ("driver", "vcx,rxe vcx_ib,rdma_rxe VCX,Soft-RoCE", ["vcx", "rxe"]),
    ("kernel", "debug Debug", "debug"),
    ("link", "ib IB infiniband InfiniBand", "ib"),
    ("link", "eth Ethernet roce RoCE", "eth"),
    ("subnet-manager", "opensm OpenSM", "opensm"),
    ("root", "host HOST", "host"),
    ("mkey-cache", "off Off", "off"),
    ("accel", "tcg TCG", "tcg"),
    ("package", "jq JQ", ["jq"]),
    ("device", "max-memory=1GB max-memory=1024MiB max-memory=1073741824",
     [("max-memory", str(1 << 30))]),
    ("device", "command-timeout-ms=5s command-timeout-ms=5000",
     [("command-timeout-ms", "5000")]),
    ("device", "min-ack-timeout-ms=0s min-ack-timeout-ms=0ms",
     [("min-ack-timeout-ms", "0")]),
    ("share", "/tmp /tmp:rw /tmp/:RW", [Share(Path("/tmp"))]),
    ("share", "/tmp:ro /tmp:RO", [Share(Path("/tmp"), read_only=True)]),
])
def test_spellings(option, words, meaning):
    for word in words.split():
        assert getattr(parse(f"--{option}={word}"),
                       option.replace("-", "_")) == meaning, word


@pytest.mark.parametrize("word, meaning", [
    ("nobody", ("nobody", 65534, 65534)), ("65534", ("nobody", 65534, 65534)),
    ("54321", ("user54321", 54321, 54321)), ("0:7", ("root", 0, 7)),
    ("54321:root", ("user54321", 54321, 0))])
def test_users(word, meaning):
    user = parse("--user", word).user
    assert (user.pw_name, user.pw_uid, user.pw_gid) == meaning


def test_folder_whose_name_ends_like_a_mode(tmp_path):
    os.mkdir("odd:rw")
    assert parse("--share", "odd:rw").share == [Share(tmp_path / "odd:rw")]


def test_share_named_through_the_link_to_here(tmp_path, outside, monkeypatch):
    link = outside / "link"
    link.symlink_to(tmp_path)
    monkeypatch.setenv("PWD", str(link))
    assert shares_from(parse("--share", f"{link}:ro")) == [
        Share(tmp_path, read_only=True, alias=link)]
    # As after a chdir() by a program that is no shell.
    monkeypatch.setenv("PWD", str(outside))
    assert shares_from(parse()) == [Share(tmp_path)]


def test_version_is_the_projects(vcx_guest):
    version = re.search(r"project\('vcx', version: '(.*?)'",
                        (SOURCE / "meson.build").read_text())[1]
    assert vcx("--version").stdout.decode() == f"vcx {version}\n" \
        == vcx_guest.run("vcx --version").stdout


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
    ("--nodes 17", ["'17'", "1 to 16"]),
    ("--nodes 2 --internet", ["--internet"]),
    ("--nodes 2 --fault cmd=any,node=2", ["'2'", "0, 1"]),
    ("--adapters 9", ["'9'", "1 to 8"]),
    ("--adapters 2 --fault cmd=any,adapter=2", ["'vcx2'", "vcx0, vcx1"]),
    ("--adapters 2 --device mac=2:0:0:0:0:1", ["mac", "single adapter"]),
    ("--link opa", ["opa", "eth", "ib"]),
    ("--link ib --driver vcx,rxe", ["rxe", "Ethernet", "mlx5"]),
    ("--link ib --internet", ["--internet", "--link ib"]),
    ("--link ib --bridge a", ["--bridge", "--link ib"]),
    ("--link ib --device vfs=2", ["vfs", "--link ib"]),
    ("--device link=ib --internet", ["--internet", "--link ib"]),
    ("--link eth --device link=ib", ["--link eth", "link=ib"]),
    ("--subnet-manager none", ["needs --link ib"]),
    ("--mtu 65520", ["65520", "Ethernet", "9978"]),
    ("--mtu 100", ["'100'", "Ethernet", "1280 to 9978"]),
    ("--mtu 100 --link ib", ["'100'", "InfiniBand", "1280 to 65520"]),
    ("--mtu 65521 --device link=ib", ["'65521'", "1280 to 65520"]),
    ("--bridge a,b", ["--adapters 2"]),
    ("--bridge a --internet", ["--internet", "--bridge"]),
    ("--address fe80::1/64", ["fe80::1/64", "IPv4"]),
    ("--address 10.0.0.254 --nodes 2", ["node 1 10.0.0.255/24"]),
    ("--address 10.0.0.1,10.0.1.1", ["10.0.1.1", "10.0.0.0/24"]),
    ("--address 10.0.0.1,10.0.0.1", ["different"]),
    ("--address 255.255.255.255 --nodes 2", ["no room"]),
    ("--kernel absent", ["absent", "stock", "build directory"]),
    ("--kernel .", [".config"]),
    ("--root other", ["other", "guest", "host"]),
    ("--package a/b", ["a/b", "package"]),
    ("--package jq --root host", ["--package", "--root host"]),
    ("--memlock much", ["much", "64K"]),
    ("--mkey-cache hot", ["hot", "warm", "cold", "off"]),
    ("--accel hvf", ["hvf", "tcg", "kvm"]),
    ("--cpus 0", ["'0'", "1 to 255"]),
    ("--mtu huge", ["huge", "1280 to 9978"]),
    ("--memory 1K", ["1K", "512M"]),
    ("--memory 4GG", ["4GG", "512M"]),
    ("--memory 99999999999T", ["99999999999T", "512M"]),
    ("--timeout 5x", ["5x", "5m"]),
    ("--timeout 1m30", ["1m30", "5m"]),
    ("--user 4294967295", ["4294967295", "nobody"]),
    ("--user 0:no-such-group", ["no-such-group"]),
    ("--share .:wr", [".:wr", ":ro or :rw"]),
    ("--timeout nan", ["nan", "seconds"]),
    ("--env HOME", ["HOME", "KEY=VALUE"]),
    ("--user no-such-user", ["no-such-user", "nobody"]),
    ("--share absent:ro", ["absent", "directory"]),
    ("--share /usr", ["/usr", "hide"]),
    ("--share /lib", ["/lib", "hide"]),
    ("--share --", ["'--'", "directory"]),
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
    ("--sweep-json file", ["need --sweep"]),
    ("--sweep cmd=any --sweep-junit absent/file", ["absent/file"]),
    ("--sweep link", ["link", "cmd"]),
    ("--sweep cmd=any --nodes 2", ["single node"]),
    ("--sweep cmd=any --ssh", ["--sweep", "--ssh"]),
    ("--fault cmd=any --driver rxe", ["rxe", "mlx5"]),
    ("--check --driver rxe", ["--check", "mlx5"]),
    ("--check --device check=off", ["--check", "check=off"]),
    ("--check --allow-hazard key-in-use,race", ["'race'", "source-changed"]),
    ("--check --allow-hazard ,", ["','", "source-changed"]),
    ("--check --check-seed 4294967296", ["4294967296", "0 to"]),
])
def test_bad_option_boots_nothing(options, words, tmp_path):
    console = tmp_path / "console"
    line = complaint(vcx("run", "--console", console, *options.split(),
                         "--", "true"))
    assert all(word in line for word in words), line
    assert not console.exists() or not console.read_text()
