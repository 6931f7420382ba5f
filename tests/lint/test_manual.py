# SPDX-License-Identifier: GPL-2.0-or-later
"""The manual and the man page agree with the code, and with each other."""

import argparse
import ast
import errno
import itertools
import re
import shlex
import signal

import pytest

from support.manual import PAGES, blocks, rows, text_of, without_blocks
from support.tables import quoted
from vcxlib.agent import process
from vcxlib.build.paths import SOURCE
from vcxlib.cli import machines, main, options, suites
from vcxlib.common import errors
from vcxlib.common.tables import TABLES
from vcxlib.vm.machine import Machine

OPTION = re.compile(r"(?<![\w-])(?:--[a-z][a-z-]*|-[a-zA-Z]\b)")
LINK = re.compile(r"\]\(([^)\s]+)\)")
MAN_PAGE = re.sub(r"\\f[BIR]", "", (SOURCE / "packaging/vcx.1").read_text()
                  ).replace("\\-", "-")
# Capitals that need no entry in the glossary.
EVERYDAY = set("""API CI CPU EPYC GB GPL GPU ID IP JSON MB NVIDIA PCI RAM SCSI
                  TCP UDP URL USB UTF VM XML""".split())
PLACEHOLDERS = {"COMMAND", "COPYING", "DIR", "NAME", "README", "RULE", "SIZE",
                "TIME"}


def verbs_of(parser, words=()):
    """Yield the words and the parser of each verb, such as `fault add`."""
    yield " ".join(words), parser
    for action in parser._actions:
        if action.nargs == argparse.PARSER:
            for name, child in action.choices.items():
                yield from verbs_of(child, (*words, name))


VERBS = dict(verbs_of(main.make_parser([])))


def options_of(*verbs):
    return {name for verb in verbs for name in
            VERBS[verb]._option_string_actions} - {"-h", "--help"}


def first_column(page, *header):
    return [word for row in rows(page, *header) for word in quoted(row[0])]


def options_in(page, *header):
    return set(OPTION.findall(" ".join(first_column(page, *header))))


def source(path):
    return (SOURCE / path).read_text()


def qapi_enum(name):
    members = re.search(rf"'enum': '{name}',\s+'data': \[(.*?)\]",
                        source("hw-rdma/rdma.json"), re.S)[1]
    return set(re.findall(r"'(.*?)'", members))


def test_table_of_verbs():
    listed = set()
    for usage in first_column("command.md", "Command"):
        verb = re.match(r"vcx ((?:[a-z][a-z-]* ?)*)", usage)[1].strip()
        # That one exists only inside a guest.
        if verb != "barrier":
            listed.add(verb)
            assert set(OPTION.findall(usage)) <= options_of(verb), usage
    # This one does nothing without a second word.
    assert listed == set(VERBS) - {"fault"}


def test_tables_of_options():
    assert options_in("command.md", "Option", "Default") \
        == options_of("run", "shell", "up")
    assert options_in("network.md", "Option") <= options_of("run")
    assert options_in("command.md", "Option", "Selects") \
        == options_of("fault add")
    assert options_in("clusters.md", "Option") | {"--name"} \
        == options_of("exec")
    assert options_in("survey.md", "Argument") == options_of("survey")


def test_every_option_is_in_the_manual():
    found = OPTION.findall(text_of("command.md") + text_of("survey.md"))
    assert options_of(*VERBS) - set(found) == set()


def test_man_page_has_the_verbs_and_options():
    assert set(OPTION.findall(MAN_PAGE.partition(".SH EXAMPLES")[0])) \
        == options_of(*VERBS) | {"--help"}
    usages = re.findall(r"^\.TP\n(.*)", re.search(
        r"\.SH VERBS(.*?)\.SH", MAN_PAGE, re.S)[1], re.M)
    assert {word for usage in usages
            for word in re.findall(r"(?<![\w-])[a-z][a-z-]*", usage)} \
        == {word for verb in VERBS for word in verb.split()}


def test_defaults(tmp_path, monkeypatch):
    """Giving an option its stated default changes nothing."""
    def effect(*words):
        parsed = VERBS["run"].parse_args(words)
        machine, = machines.machines_from(parsed)
        settings = vars(machine) | {
            "addresses": machine.address_on(0), "timeout": parsed.timeout,
            "memory": options.memory_size(machine.memory)}
        settings["device"] = {"check-seed": "0"} | machine.device
        return settings

    monkeypatch.chdir(tmp_path)
    stated = [(quoted(row[0])[0].split()[0], default)
              for page in ("command.md", "network.md")
              for row in rows(page, "Option", "Default")
              for default in quoted(row[1])]
    in_man_page = re.findall(
        r"^(--[a-z-]+) .*\n(?:[^.].*\n)*?.*The\sdefault\sis\s([\w./]*\w)",
        MAN_PAGE, re.M)
    assert stated and in_man_page
    for option, default in stated + in_man_page:
        assert effect("--check", option, default) == effect("--check"), option


def test_exit_statuses():
    statuses = {str(each) for each in (
        errors.EXIT_HAZARD, errors.EXIT_TIMEOUT, errors.EXIT_FAILURE,
        process.EXIT_NOT_EXECUTABLE, process.EXIT_NOT_FOUND,
        128 + signal.SIGPIPE)}
    assert {row[0] for row in rows("command.md", "Exit status")[1:]} \
        == set(re.findall(r"^\.TP\n(\d+)$", MAN_PAGE, re.M)) == statuses


def test_guest_variables():
    found = re.findall(r'"(VCX_\w+)":', "".join(
        source(f"scripts/vcxlib/agent/{name}.py")
        for name in ("rdma", "infiniband")))
    names = [*found, *(f"{name}_0" for name in found), *Machine().variables]
    assert {*first_column("command.md", "Variable"),
            *first_column("network.md", "Variable")} \
        == {name.replace("_0", "_K") for name in names}


@pytest.mark.parametrize("page, header, names", [
    ("check.md", "ID", qapi_enum("VcxHazardId")),
    ("check.md", "ID", set(options.HAZARDS)),
    ("check.md", "`wait.cause`", qapi_enum("VcxWaitCause")),
    ("command.md", "Topic", set(TABLES)),
    ("faults.md", "Target", qapi_enum("VcxFaultTarget"))])
def test_table_of_names(page, header, names):
    assert {word.partition("=")[0]
            for word in first_column(page, header)} == names


def test_words_of_fault_rules():
    words = re.findall(r"^    WORD\((\w+), \w+, (.*)\),",
                       source("hw-rdma/rules/rule.c"), re.M)
    kinds = {word.partition("=")[0]: row[0]
             for row in rows("faults.md", "Kind") for word in quoted(row[1])}
    assert set(kinds) == {name for name, _ in words} | {"adapter"}

    macros = {"packet": "PKT", "page": "PAG", "link": "LNK"}
    for row in rows("faults.md", "Target"):
        target = re.match(r"`(\w+)", row[0])[1]
        assert set(quoted(row[3])) == {
            name for name, targets in words if kinds[name] == "action"
            and macros.get(target, target.upper()) in targets}, target


def test_statuses_of_fault_rules():
    headers = "".join(path.read_text() for path in [
        *SOURCE.glob("include/**/*.h"), *SOURCE.glob("hw-rdma/**/*.h")])
    assert [(name.strip("`"), int(number, 0), outcome.strip("`"))
            for name, number, outcome in rows("faults.md", "Status")] == [
        (name, int(re.search(rf"\b{constant}[ =]+(\w+)", headers)[1], 0),
         outcome) for name, constant, outcome in re.findall(
            r'\{ "([\w-]+)", (VCX_\w+),\s+"(\w+)" \}',
            source("hw-rdma/rules/value.c"))]


def test_troubleshooting_quotes_real_messages():
    # The parser joins the pieces of a string that spans lines.
    strings = [node.value for path in SOURCE.glob("scripts/vcxlib/**/*.py")
               for node in ast.walk(ast.parse(path.read_text()))
               if isinstance(node, ast.Constant) and type(node.value) is str]
    quotes = re.findall(r"^\| `vcx: (.*?)`", text_of("troubleshooting.md"),
                        re.M)
    assert quotes
    assert [part for quote in quotes for part in quote.split("…")
            if not any(part.strip(" ;") in each for each in strings)] == []


def anchors(page):
    return {re.sub(r"[^\w -]", "", LINK.sub("", heading)).lower().replace(
        " ", "-") for heading in re.findall(r"^#+ (.*)", without_blocks(page),
                                            re.M)}


def test_links_resolve():
    def resolves(page, link):
        name, _, anchor = link.partition("#")
        path = PAGES[page].parent / name if name else PAGES[page]
        return path.exists() and (not anchor or anchor in anchors(path.name))

    broken = [f"{page}: {link}" for page in PAGES
              for link in LINK.findall(without_blocks(page))
              if "://" not in link and not resolves(page, link)]
    assert not broken, "\n".join(broken)


def test_readme_lists_every_page():
    listing = text_of("README.md").partition("\n## Manual")[2]
    assert set(re.findall(r"\(docs/([\w.-]+)\)", listing)) \
        == set(PAGES) - {"README.md"}


def test_glossary_has_every_abbreviation():
    def capitals(text):
        return set(re.findall(r"(?<![\w-])([A-Z]{2,})s?\b", text))

    known = EVERYDAY | PLACEHOLDERS | capitals(" ".join(
        row[0] for row in rows("glossary.md", "Term")))
    signals_and_errnos = {*signal.Signals.__members__,
                          *errno.errorcode.values()}
    missing = [f"{page}: {word}" for page in PAGES for word in capitals(
        re.sub(r"`[^`]*`", "", LINK.sub("", without_blocks(page))))
        - known - signals_and_errnos]
    assert not missing, "\n".join(missing)


def numbers(text):
    return set(re.findall(r"(?<![\w.-])\d+(?:\.\d+)?\b", text))


def test_readme_figures_come_from_their_pages():
    readme = text_of("README.md")
    times = re.findall(r"\d+ min(?: \d+ s)?", readme)
    assert times and not [each for each in times
                          if f"| {each} |" not in text_of("building.md")]

    counts = numbers(re.search(r"## Results\n\n(.*?)\n\n", readme, re.S)[1])
    columns = list(zip(*rows("roce.md", "Outcome")))[1:3]
    assert counts == {*itertools.chain(*columns),
                      str(sum(map(int, columns[0])))} - {"0"}

    measured = {row[0]: " ".join(row[1:])
                for row in rows("benchmarks.md", "Name", "Ours")}
    in_readme = {row[0]: " ".join(row[2:])
                 for row in rows("README.md", "Benchmark")}
    for name, figures in in_readme.items():
        assert numbers(figures) <= numbers(measured[name]), name
    assert {name for name in in_readme if "missed" in in_readme[name]} \
        == {name for name in measured if "**" in measured[name]}


def test_readme_names_the_default_suites():
    *others, last = suites.DEFAULT
    assert f"suites {', '.join(others)} and {last}\n" in text_of("README.md")


def command_lines(text):
    """Yield the arguments of each vcx command, up to its own COMMAND."""
    text = text.replace("$(id -u)", "0")
    for line in re.findall(r"(?:^|[;&|] |sudo |=\S* )\s*(?:\S*/)?vcx (.*)",
                           text.replace("\\\n", " "), re.M):
        lexer = shlex.shlex(re.split(r" --(?: |$)", line)[0], posix=True,
                            punctuation_chars=True)
        lexer.whitespace_split = True
        yield list(itertools.takewhile(
            lambda word: word[:1] not in lexer.punctuation_chars, lexer))


def test_parser_accepts_every_example(monkeypatch):
    # --offline sets it.
    monkeypatch.setenv("VCX_OFFLINE", "")
    texts = [block.commands for page in PAGES for block in blocks(page)
             if block.is_commands]
    lines = [words for text in [*texts, MAN_PAGE.partition("\n.EX\n")[2]]
             for words in command_lines(text) if words[0] != "barrier"]
    assert len(lines) > 100
    for words in lines:
        try:
            VERBS[""].parse_args(main.split_command(words)[0])
        except errors.VcxError as error:
            pytest.fail(f"vcx {shlex.join(words)}: {error}")
