# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands and UMRs that an adapter receives, as named fields."""

import collections
import functools
import itertools
import re
import struct
from typing import NamedTuple

from vcxlib.build.ingredients import guest_root
from vcxlib.cli.ifc import Layouts

EVENTS = "vcx_dump_*"
COMMAND = re.compile(r"vcx_dump_command (\w+) size (\d+) in (\w+) out (\w+)")
UMR = re.compile(r"vcx_dump_umr QP (\w+) WQE (\w+)")
UMR_LIST = re.compile(r"vcx_dump_umr_list size (\d+) list (\w+)")

# Commands whose layouts do not have their names.
LAYOUTS = {"2ERR_QP": "qp_2err", "2RST_QP": "qp_2rst",
           "ACCESS_REG": "access_register"}
# For each kind of object: the command that makes one, the field of its output
# that has the number, and the fields of inputs that refer to one.
OBJECTS = {
    "PD": ("ALLOC_PD", "pd", ["pd"]),
    "UAR": ("ALLOC_UAR", "uar", ["uar", "uar_page"]),
    "XRCD": ("ALLOC_XRCD", "xrcd", ["xrcd"]),
    "counters": ("ALLOC_Q_COUNTER", "counter_set_id", ["counter_set_id"]),
    "EQ": ("CREATE_EQ", "eq_number", ["eq_number"]),
    "key": ("CREATE_MKEY", "mkey_index", ["mkey_index"]),
    "CQ": ("CREATE_CQ", "cqn", ["cqn", "cqn_snd", "cqn_rcv"]),
    "QP": ("CREATE_QP", "qpn", ["qpn", "remote_qpn"]),
    "SRQ": ("CREATE_RMP", "rmpn", ["rmpn", "srqn_rmpn_xrqn"]),
    "XRC SRQ": ("CREATE_XRC_SRQ", "xrc_srqn", ["xrc_srqn", "srqn_rmpn_xrqn"]),
}

# struct mlx5_wqe_ctrl_seg and struct mlx5_wqe_umr_ctrl_seg of qp.h.
UMR_HEAD = struct.Struct(">BHB3sBB2sBI" "B3sHHQI28s")
UMR_HEAD_FIELDS = [
    "opmod", "index", "opcode", "qpn", "ds", "signature", "ctrl_reserved",
    "fm_ce_se", "mkey",
    "flags", "reserved0", "xlt_octowords", "xlt_offset", "mkey_mask",
    "xlt_offset_47_16", "reserved1"]
# What follows the key's context if the list is not in the WQE.
LIST_POINTER = struct.Struct(">IIQ")
LIST_ALIGNMENT = 2048
UMR_INLINE = 0x80
KEY_MODES = ["PA", "MTT", "KLM", "KSM"]
KEY_VARIANT_BITS = 8
PAGE_ENTRY = struct.Struct(">Q")
KEY_ENTRY = struct.Struct(">IIQ")
PAGE = 4096
MAD_SIZE = 256
MAD_ATTRIBUTE = struct.Struct(">16xH")
# Of their objects, only the kind is told: each driver has its own set.
LOAD = "load"


class Message(NamedTuple):
    name: str
    fields: dict


def header(name):
    return (guest_root().headers / "include/linux/mlx5" / name).read_text()


@functools.cache
def layouts():
    return Layouts(header("mlx5_ifc.h"))


@functools.cache
def fields_of(layout, prefix=""):
    return layouts().fields(layout, prefix)


@functools.cache
def mask_bits():
    return {int(bit): name for name, bit in re.findall(
        r"MLX5_MKEY_MASK_(\w+)\s*= 1ull << (\d+)", header("device.h"))}


@functools.cache
def services():
    return {int(value, 0): name for name, value in re.findall(
        r"MLX5_QP_ST_(\w+)\s*= (0x\w+)", header("qp.h"))}


def decode(layout, data, prefix=""):
    return {field.name: field.read(data)
            for field in fields_of(layout, prefix)}


def runs(words):
    return ", ".join(f"{len(list(run))} x {word}"
                     for word, run in itertools.groupby(words))


def describe_pages(data):
    """An address is left to chance, but the bits below it are not."""
    whole = data[:len(data) - len(data) % PAGE_ENTRY.size]
    return runs(f"page+{word % PAGE}" if word >= PAGE else word
                for word, in PAGE_ENTRY.iter_unpack(whole))


def describe_mad(fields, mad):
    """Keep the contents only of the driver's own, which need no keys."""
    if not fields["op_mod"]:
        del fields["mad"]
        return " passed on"
    attribute, = MAD_ATTRIBUTE.unpack_from(mad)
    fields["mad"] = mad.rstrip(b"\0").hex()
    return f" of attribute {attribute:#x}"


class Recording:
    """Messages by step.  Objects are named after the step that made them,
    and keys after their mode, since numbers are left to chance."""

    def __init__(self):
        self.steps = {}
        self._names = {}
        self._services = {}

    def add(self, step, lines):
        """Take the lines that the trace events have logged during a step."""
        messages = self.steps.setdefault(step, [])
        made = collections.Counter()
        for line in lines:
            if match := COMMAND.fullmatch(line):
                name, size, data, output = match.groups()
                message = self._command(name, int(size), bytes.fromhex(data))
                messages.append(message)
                self._name_result(step, made, message, bytes.fromhex(output))
            elif match := UMR.fullmatch(line):
                messages.append(self._umr(bytes.fromhex(match[2])))
            elif match := UMR_LIST.fullmatch(line):
                describe = (describe_pages if "MTT" in messages[-1].name
                            else self._describe_keys)
                messages[-1].fields["list"] = describe(bytes.fromhex(match[2]))

    def _key(self, key):
        return self._names.get(("key", key >> KEY_VARIANT_BITS), key)

    def _describe_keys(self, data):
        return runs(f"{size:#x} of {self._key(key)} at {address:#x}"
                    for size, key, address in KEY_ENTRY.iter_unpack(data))

    def _command(self, name, size, data):
        layout = LAYOUTS.get(name, name.lower()) + "_in"
        fields = decode(layout, data)
        head = sum(field.width for field in fields_of(layout)) // 8
        fields |= {"size": size, "list": describe_pages(data[head:])}
        if name == "CREATE_QP":
            name += f" {services()[fields['qpc.st']]}"
        elif fields.get("qpn") in self._services:
            name += f" {self._services[fields['qpn']]}"
        elif name == "MAD_IFC":
            name += describe_mad(fields, data[head - MAD_SIZE:])
        elif name == "CREATE_MKEY":
            fields = {field.replace("memory_key_mkey_entry", "mkc"): value
                      for field, value in fields.items()}
            name += f" {KEY_MODES[fields['mkc.access_mode_1_0']]}"
        return Message(name, self._with_names(fields))

    def _umr(self, wqe):
        fields = {name: value if isinstance(value, int)
                  else int.from_bytes(value, "big") for name, value
                  in zip(UMR_HEAD_FIELDS, UMR_HEAD.unpack_from(wqe))}
        del fields["index"]
        key, mask = self._key(fields.pop("mkey")), fields.pop("mkey_mask")
        fields |= {f"mask.{mask_bits().get(bit, bit)}": 1
                   for bit in range(mask.bit_length()) if mask >> bit & 1}
        fields |= decode("mkc", wqe[UMR_HEAD.size:], "mkc.")
        if not fields["flags"] & UMR_INLINE:
            size, lkey, address = LIST_POINTER.unpack_from(
                wqe, UMR_HEAD.size + layouts().bits("mkc") // 8)
            fields |= {"pointer.size": size, "pointer.key": self._key(lkey),
                       "pointer.misalignment": address % LIST_ALIGNMENT}
        purpose = ("changes" if "mask.FREE" not in fields
                   else "frees" if fields["mkc.free"] else "enables")
        return Message(f"UMR {purpose} {key}", self._with_names(fields))

    def _with_names(self, fields):
        """Fields that are zero are left out, unless that names an object."""
        def name_of(field, value):
            return next((self._names[kind, value]
                         for kind, (_, _, referring) in OBJECTS.items()
                         if field.rpartition(".")[2] in referring
                         and (kind, value) in self._names), value)

        named = {name: name_of(name, value) for name, value in fields.items()}
        return {name: value for name, value in named.items() if value}

    def _name_result(self, step, made, message, output):
        command, _, variety = message.name.partition(" ")
        for kind, (maker, field, _) in OBJECTS.items():
            if command != maker:
                continue
            number = decode(f"{maker.lower()}_out", output)[field]
            made[kind] += 1
            self._names[kind, number] = (
                f"{variety} key" if kind == "key"
                else f"driver's {kind}" if step == LOAD
                else f"{kind} {made[kind]} of {step}")
            if kind == "QP":
                self._services[number] = variety
