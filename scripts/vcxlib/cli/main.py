# SPDX-License-Identifier: GPL-2.0-or-later
"""The verbs of the vcx command on the host."""

import contextlib
import functools
import os
import signal
from argparse import Action, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..bench.benchmarks import BENCHMARKS, bench
from ..build import bundle, project
from ..build.keys import cache_key
from ..build.util import OFFLINE
from ..common import control
from ..common.errors import VcxError
from ..common.parser import Parser, dispatch
from ..realhost import verbs as realhost
from ..vm import libvirt, registry
from ..vm.qmp import Qmp
from . import cluster, pruning, run, suites, survey_compare, sweep
from .doctor import doctor
from .down import down, ps
from .execute import execute
from .host_programs import host_program
from .options import add_options, add_system_options, guest_name
from .prepare import prepare
from .signals import ENDING, Signalled, handling, unwind
from .up import up

if TYPE_CHECKING:
    from ..common.parser import Verbs

# Options whose value may itself look like an option.
VERBATIM_OPTIONS = ("--qemu-arg", "--append", "--env", "--share")
VERBS_WITH_COMMAND = ("run", "shell", "up", "exec", "test")


class GoOffline(Action):
    def __call__(self, *_arguments: object, **_more: object) -> None:
        os.environ[OFFLINE] = "1"


def add_target_options(parser: Parser) -> None:
    target = parser.add_mutually_exclusive_group()
    target.add_argument("--name", help="the guest, if several are running")
    target.add_argument("--qmp", metavar="SOCKET", type=Path,
                        help="a QEMU that vcx did not start")
    target.add_argument("--domain", metavar="NAME", help="a VM of libvirt")
    parser.add_argument("--connect", metavar="URI",
                        help="the libvirt of that VM, if not virsh's default")
    parser.add_argument("--node", metavar="N", type=cluster.node_number,
                        help="the node of that guest")


def connect(options: Namespace) -> control.Execute:
    if options.domain is not None:
        return functools.partial(libvirt.execute, options.connect,
                                 options.domain)
    if options.connect:
        raise VcxError("--connect goes with --domain")
    node = options.node
    if not options.qmp and (text := getattr(options, "rule", None)):
        # Any node's device can say which node the rule is for.
        judge = registry.find(options.name, node or 0)
        _, text = control.split_adapter(text)
        with contextlib.closing(Qmp(registry.connect(judge))) as qmp:
            node = qmp.execute("vcx-fault-parse", text=text).get("node", node)
        if options.node not in (None, node):
            raise VcxError(f"'node={node}' does not go with --node "
                           f"{options.node}")
    path = options.qmp or registry.find(options.name, node)
    return Qmp(registry.connect(path)).execute


def add_lasting_verbs(verbs: "Verbs", command: Sequence[str]) -> None:
    """Add those for guests that stay up."""
    verb = verbs.add_parser(
        "up", help="start guests and leave them up",
        usage="vcx up [--name NAME] [OPTIONS]",
        description="Start guests and leave them up.  --env, --user, "
        "--timeout, --on and --label are defaults for `vcx exec`.")
    add_options(verb, run.USUAL_TIMEOUT)
    cluster.add_cluster_options(verb)
    # Unless it is given, each exec chooses.
    verb.set_defaults(handler=up, command=command, timeout=None)

    summary = "run a command in guests that are up"
    verb = verbs.add_parser("exec", help=summary, description=summary,
                            usage="vcx exec [OPTIONS] -- COMMAND [ARG...]")
    cluster.add_exec_options(verb)
    verb.set_defaults(handler=execute, command=command)

    verb = verbs.add_parser("ps", help="list your guests")
    verb.add_argument("--json", action="store_true",
                      help="print a list of objects")
    verb.set_defaults(handler=ps)

    verb = verbs.add_parser("down", help="stop guests that are up")
    which = verb.add_mutually_exclusive_group()
    which.add_argument("--name", type=guest_name,
                       help="the guest, if several are up")
    which.add_argument("--all", action="store_true", help="all that are up")
    verb.set_defaults(handler=down)


def prepare_or_bundle(options: Namespace) -> None:
    if options.bundle:
        bundle.make(options.bundle, options.kernel, options.package)
    else:
        prepare(options.kernel, options.package)


def add_cache_verbs(verbs: "Verbs") -> None:
    verb = verbs.add_parser(
        "prepare", help="build ahead of time, for a CI cache or as a bundle")
    add_system_options(verb, own_kernels=False)
    verb.add_argument("--bundle", metavar="FILE",
                      type=lambda word: Path(os.path.expanduser(word)),
                      help="write a tar archive that runs on any x86-64 Linux")
    verb.set_defaults(handler=prepare_or_bundle)

    verb = verbs.add_parser("cache-key",
                            help="print a CI cache key for what prepare makes")
    add_system_options(verb, own_kernels=False)
    verb.set_defaults(handler=lambda options: print(
        cache_key(options.kernel, options.package)))

    pruning.add_verbs(verbs)


def make_parser(command: Sequence[str]) -> Parser:
    parser = Parser(prog="vcx", description="RDMA in a virtual machine, on "
                    "an emulated ConnectX adapter.")
    verbs = parser.add_verbs()

    verbs.add_parser("demo", help="see what vcx does").set_defaults(
        handler=run.demo)

    for name, handler, timeout, summary, tail in (
            ("run", run.run, run.USUAL_TIMEOUT,
             "run a command in a fresh guest", "-- COMMAND [ARG...]"),
            ("shell", run.shell, 0, "open a terminal in a fresh guest",
             "[-- COMMAND [ARG...]]")):
        verb = verbs.add_parser(name, help=summary, description=summary,
                                usage=f"vcx {name} [OPTIONS] {tail}")
        add_options(verb, timeout)
        cluster.add_cluster_options(verb)
        verb.set_defaults(handler=handler, command=command)
        if name == "run":
            sweep.add_options(verb)

    add_lasting_verbs(verbs, command)

    add_cache_verbs(verbs)

    verbs.add_parser("doctor", help="say what this host lacks").set_defaults(
        handler=lambda options: doctor())

    control.add_verbs(verbs, add_target_options, connect)
    realhost.add_verbs(verbs, host_program, survey_compare.compare)

    verb = verbs.add_parser(
        "test", help="run the tests",
        usage="vcx test [SUITE...] [-k EXPRESSION] [-- PYTEST-ARG...]")
    verb.add_argument("suites", metavar="SUITE", nargs="*",
                      help=", ".join(suites.SUITES)
                      + "; default: all but " + ", ".join(suites.SLOW))
    verb.add_argument("-k", metavar="EXPRESSION", default="",
                      help="only the cases whose names match")
    verb.set_defaults(handler=lambda options: suites.run(
        options.suites, options.k, command))

    verb = verbs.add_parser("bench", help="measure, beside baselines")
    verb.add_argument("names", metavar="NAME", nargs="*",
                      help=", ".join(BENCHMARKS) + "; default: all")
    verb.add_argument("--json", action="store_true",
                      help="print a list of objects")
    verb.add_argument("--chart", metavar="FILE", type=Path,
                      help="also draw the ratios, as SVG")
    verb.set_defaults(handler=bench)

    verb = verbs.add_parser("build", help="build without running anything")
    verb.add_argument("parts", metavar="PART", nargs="*",
                      default=project.BOOTABLE, help=", ".join(project.PARTS))
    verb.add_argument("-D", metavar="OPTION=VALUE", dest="defines",
                      action="append", default=[], help="set a meson option")
    verb.set_defaults(handler=lambda options: project.build(options.parts,
                                                            options.defines))

    for name in ("demo", "run", "shell", "up", "prepare", "test", "bench",
                 "build"):
        verbs.choices[name].add_argument(
            "--offline", action=GoOffline, nargs=0,
            help="fail rather than download anything")
    return parser


def split_command(argv: Sequence[str]) -> tuple[list[str], list[str]]:
    """Separate our own words from COMMAND, which argparse would alter."""
    ours = []
    words = iter(argv)
    for word in words:
        if word == "--" and argv[0] in VERBS_WITH_COMMAND:
            break
        if word in VERBATIM_OPTIONS and (
                value := next(words, None)) is not None:
            word = f"{word}={value}"
        ours.append(word)
    return ours, list(words)


def fill_closed_streams() -> None:
    """Or a socket would get the number, and with it the guest's output."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)


def main(argv: Sequence[str]) -> int:
    fill_closed_streams()
    ours, command = split_command(argv)
    try:
        with handling(ENDING, unwind):
            return dispatch(make_parser(command), ours)
    except Signalled as signalled:
        # Die of the same signal, so that a calling shell stops too.
        signal.signal(signalled.args[0], signal.SIG_DFL)
        os.kill(os.getpid(), signalled.args[0])
        raise
