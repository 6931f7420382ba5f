# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx exec`: run a command in guests that `vcx up` started."""

import contextlib
import functools
import json
import os
import threading
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from ..common.errors import VcxError, VcxTimeout, note, printable, unknown
from ..vm import records, registry, state
from ..vm.agent_link import Link, Silence, Sink, native, portable
from ..vm.streams import STDERR, STDIN, STDOUT, interject
from . import foreground
from .machines import current_folder
from .run import USUAL_TIMEOUT
from .signals import Forwarder

# The keeper has deadlines of its own, and we hear when it ends.
FOR_EVER = threading.TIMEOUT_MAX / 2
# Per node.  The answer queues behind output, whose reader may be stuck.
TIME_OUT_DEADLINE = 2 * state.TASKS_DEADLINE


class Remarks:
    """Print the keeper's messages, which are the only calls it makes."""

    def submit(self, request: bytes, reply: Sink) -> None:
        interject(json.loads(request))


def obituary(known: records.Record) -> str:
    now = records.read(known.name)
    if not now or now.stem != known.stem:
        return f"'{known.name}' was taken down"
    return printable(now.fate)


def connect(name: str | None) -> Link:
    if not (record := records.choose(name)):
        raise VcxError("no guest is up; start one with 'vcx up'")
    try:
        connection = registry.connect(records.path_of(record.name, "exec"))
    except VcxError:
        if (now := records.read(record.name)) and now.state != "dead":
            raise
        raise VcxError(obituary(record)) from None
    with connection:
        return Link(connection, Remarks(), lambda: None,
                    functools.partial(obituary, record))


def has_terminal() -> bool:
    """False in a pipeline, with a redirected stream or in the background."""
    if not all(map(os.isatty, (STDIN, STDOUT, STDERR))):
        return False
    with contextlib.suppress(OSError):
        return os.tcgetpgrp(STDIN) == os.getpgrp()
    return True


def shared_folder(shares: Sequence[str]) -> Path | None:
    """Return the guest's path for our directory, if it is shared."""
    with contextlib.suppress(VcxError):
        named, real = current_folder(), Path.cwd()
        ways = [Path(share, real.relative_to(target))
                for share in map(native, shares)
                if real.is_relative_to(target := os.path.realpath(share))]
        if ways:
            return named if named in ways else ways[0]
    return None


def chosen_nodes(options: Namespace, usual: int, count: int) -> Sequence[int]:
    if options.all:
        return range(count)
    node = usual if options.node is None else options.node
    if node >= count:
        raise unknown("node", str(node), map(str, range(count)))
    return [node]


def time_out(link: Link, error: VcxTimeout, nodes: int) -> int:
    """Have the keeper say what the command waits for, and end it."""
    with contextlib.suppress(Silence):
        return int(link.call("time_out", TIME_OUT_DEADLINE * nodes,
                             complaint=str(error)))
    raise error


def execute(options: Namespace) -> int:
    if not (options.command or has_terminal() and not options.all):
        raise VcxError("name a command: vcx exec [OPTIONS] -- COMMAND "
                       "[ARG...]")
    link = connect(options.name)
    house = link.call("describe", FOR_EVER)
    hosts = house["hosts"]
    nodes = chosen_nodes(options, house["node"], len(hosts))
    label = bool(options.command) and (options.label or house["label"])
    interactive = has_terminal() and len(nodes) == 1 and not label
    timeout = next(each for each in (
        0 if house["has_debugger"] else None, options.timeout,
        house["timeout"], 0 if interactive else USUAL_TIMEOUT)
        if each is not None)
    env = foreground.terminal_variables() if interactive else {}
    env |= {portable(key): portable(value) for key, value in options.env}
    folder = shared_folder(house["shares"])
    places = [foreground.Place(hosts[node], functools.partial(
        link.spawn, options.command or ["bash"], node=node, env=env,
        cwd=portable(folder or "/"), user=options.user)) for node in nodes]

    forwarder = Forwarder()
    link.call("begin", FOR_EVER, on_all_nodes=len(nodes) == len(hosts))
    try:
        status = foreground.attend(places, forwarder, timeout=timeout,
                                   interactive=interactive, label=label,
                                   wants_signals=bool(options.command))
    except VcxTimeout as error:
        return time_out(link, error, len(nodes))
    verdict: int = link.call("finish", FOR_EVER, status=status)
    forwarder.conclude(status)
    if status and not folder:
        note("the command ran in /, since the guest does not share this "
             "directory")
    return verdict
