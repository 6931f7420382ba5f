#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Stands in for QEMU and a guest that misbehaves, with no boot to wait for.

COMMAND is Python code, which runs here in place of the agent.  The variable
FAKE_ANSWERS maps calls to the text that answers them.
"""

import contextlib
import json
import os
import re
import socket
import struct
import sys
import threading

CALL, ANSWER, STDIN, STDIN_TAKEN, STDOUT, STDERR, EXIT = range(1, 8)
HEADER = struct.Struct("<BII")
ANSWERS = {"bring_up": '{"return": {}}', "time": '{"return": 0.0}',
           **json.loads(os.environ.get("FAKE_ANSWERS", "{}"))}


def option(pattern):
    return re.search(pattern, " ".join(sys.argv))[1]


port = socket.socket(fileno=int(option(r"id=agent,fd=(\d+)")))
launcher = socket.socket(fileno=int(option(r"id=launcher,fd=(\d+)")))
incoming = port.makefile("rb")
console = open(option(r"id=console,path=(\S+)"), "wb", buffering=0)
# What has reached the monitor.
commands = []


def monitor():
    # A launcher that gives up does not wait for the rest of an answer.
    with contextlib.suppress(ConnectionError):
        for line in launcher.makefile("rb"):
            commands.append(command := json.loads(line)["execute"])
            if command == "quit":
                break
            rows = ["x" * (8 << 20)] if command == "query-vcx-page" else []
            launcher.sendall(json.dumps({"return": rows}).encode() + b"\n")
    os._exit(0)


def send(kind, number, data=b""):
    port.sendall(HEADER.pack(kind, number, len(data)) + data)


def receive():
    kind, number, length = HEADER.unpack(incoming.read(HEADER.size))
    return kind, number, incoming.read(length)


def ask(request):
    send(CALL, 1, request)
    while (message := receive())[0] != ANSWER:
        pass
    return json.loads(message[2])


def hang():
    threading.Event().wait()


def agent():
    console.write(b"<6>booting\r\n")
    send(ANSWER, 0, b'{"return": null}')
    while True:
        kind, number, data = receive()
        if kind != CALL:
            continue
        call = json.loads(data)
        send(ANSWER, number,
             ANSWERS.get(call["method"], '{"return": null}').encode())
        if call["method"] == "spawn":
            exec(call["arguments"]["argv"][0],
                 globals() | {"me": call["arguments"]["number"]})


threading.Thread(target=monitor).start()
try:
    agent()
except (ConnectionError, struct.error):
    pass
