"""The gated shell's reading of a line, against the real bash."""

import subprocess

import pytest

from sentinel_cli.shell import owner
from sentinel_cli.shell.line import Line, read_exports
from sentinel_cli.shell.scanner import Scan

ALIASES = {"a": "echo A", "b": "a B", "echo": "echo E", "c": "command ", "two": "a 1; a 2"}


def bash(script, **options):
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True, **options).stdout


@pytest.mark.parametrize(
    "line",
    [
        "b a; two a | cat && c a",
        "\\echo a; 'echo' a; X=1 a; X=\"y z\" a",
        'echo "a $(a "$(b)") a" `a` a',
        "if a; then b; fi; { a; }; (a); ! a; :",
        "for n in a b; do a $n; done # ; a",
        "cat <<END; a\na\nEND\nb",
        "2>/dev/null a; cat <(a) <<< a; list=(a b); echo ${list[@]} $((1 << 2)) a",
    ],
)
def test_aliases_expand_as_in_bash(line):
    definitions = "".join(f"alias {name}='{text}'\n" for name, text in ALIASES.items())
    assert bash(Scan(line, ALIASES).text) == bash(f"shopt -s expand_aliases\n{definitions}{line}")


@pytest.mark.parametrize(
    ("start", "end"),
    [("if true; then", "\n:; fi"), ("echo 'a", "'"), ("ls |", "\ncat"), ("ls \\", "\n."), ("cat <<-E\nx", "\n\tE")],
)
def test_an_unfinished_line_waits_for_its_end(start, end):
    assert Line(start, "/", "", {}).is_unfinished
    assert not Line(start + end, "/", "", {}).is_unfinished


def test_exported_values_survive():
    env = {"A": 'q"uo$te`s\\ é', "B": "two\nlines\x1b\\E 'é'", "C": ""}
    assert env.items() <= read_exports(bash("declare -px", env=env)).items()


def test_an_owners_command_is_plain_words_alone():
    assert owner.arguments_of("sentinel lock 'a; b' --host *.example.com") == [
        "lock",
        "a; b",
        "--host",
        "*.example.com",
    ]
    for line in (
        "sentinel undo; ls",
        "sentinel undo $X",
        'sentinel lock "`id`"',
        "sentinel undo\nls",
        "sentinel run ls",
    ):
        assert not owner.arguments_of(line)
