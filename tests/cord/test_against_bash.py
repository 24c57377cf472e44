"""Generated commands run in the real bash. Every marker file that bash makes must have been foreseen."""

import random
import shlex
import subprocess

import pytest

from cord.shell.parser import parse


def escaped_for_backticks(command):
    return command.replace("\\", "\\\\").replace("`", "\\`").replace("$", "\\$")


FORMS = [
    "{a}; {b}",
    "{a} && {b}",
    "false || {{ {a}; }}",
    "{{ {a}; }} | {{ {b}; }}",
    "true | cat | cat\n{a} && {b}",
    "( {a} )",
    "{{ {{ {a}; }} }}",
    "{{ {a}; }} & wait",
    "! if {a}; then {b}; fi",
    "if false; then :; elif {a}; then {b}; else :; fi",
    "for x in 1 2; do {a}; done",
    "for ((i{n}=0; i{n}<1; i{n}++)) do {a}; done",
    "while :; do {a}; break; done",
    "until {a}; true; do :; done",
    "case x in (y) ;; x|z) {a};& *) {b};; esac",
    "f{n}() {{ {a}; }}; f{n}",
    "function g{n} {{ {a}; }}; g{n}",
    "time {{ {a}; }}",
    "echo $( {a} )",
    'echo "pre $( {a} ) post"',
    'echo "$(case x in x) {a};; esac)"',
    "echo `{ticks}` `true`",
    "v=$( {a} )",
    "local_array=(1 $( {a} ) 2)",
    "array[$( {a}; echo 0 )]=1",
    "export V{n}=$( {a} )",
    "echo ${{unset{n}:-$( {a} )}}",
    "echo \"${{unset{n}:-'$(touch m{n})'}}\"",
    "v=1; echo ${{v#$( {a} )}} ${{v/1/$( {b} )}} ${{v:+$(touch m{n})}}",
    "echo $(( $( {a} >/dev/null; echo 1 ) + 1 ))",
    "(( $(touch m{n}; echo 1) ))",
    "[[ -n $( {a} ) ]]",
    "cat <( {a} )",
    "cat <<< $( {a} )",
    "echo >/dev/null$(touch m{n})",
    "{{ cat <<E{n}\n  $(touch m{n})\n `touch k{n}`\nE{n}\n}}",
    "{{ cat <<'E{n}' 2>&1 | tail -1\n` $(\nE{n}\n{a}\n}}",
    "{{ cat <<-E{n}\n\t$(touch m{n})\n\tE{n}\n{a}\n}}",
    "{{ cat <<E{n}\nE\\\n{n}\n{a}\n}}",
    "{{ bash <<'E{n}'\n{a}\nE{n}\n}}",
    "eval {quoted}",
    "bash -c {quoted}",
    "env A=1 nice -n 1 timeout 9 bash -ec {quoted}",
    "echo {quoted} | bash",
    "printf '%s\\n' {quoted} | bash -s",
    "source <(echo {quoted})",
    "(trap {quoted} EXIT)",
    'c{n}={quoted}; eval "$c{n}"',
    "echo {quoted} >s{n}.sh; bash s{n}.sh",
    "echo m{n} | xargs touch",
    "t=touch; $t m{n}",
    "to\\\nuch m{n}",
    "$'\\x74ouch' \"m\"'{n}'",
    "{{touch,m{n}}}",
    'set -- touch m{n}; "$@"',
    'w=(touch m{n}); "${{w[@]}}"',
    "p=dir/m{n}.txt; p=${{p##*/}}; touch ${{p%.txt}}",
    "echo a#b; touch m{n}",
    "{{ : # $(\n{a}\n}}",
]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0

    def command(self, depth):
        self.count += 1
        number = self.count
        if not depth:
            return f"touch m{number}"
        a, b = self.command(depth - 1), self.command(self.random.randrange(depth))
        form = self.random.choice(FORMS)
        return form.format(a=a, b=b, n=number, quoted=shlex.quote(a), ticks=escaped_for_backticks(a))


@pytest.mark.parametrize("seed", range(6))
def test_no_nested_command_is_lost(shop, tmp_path, seed):
    generator, made = Generator(seed), 0
    for case in range(100):
        command = generator.command(generator.random.randint(1, 3))
        folder = tmp_path / str(case)
        folder.mkdir()
        foreseen = " ".join(shop.check(command, cwd=folder)["effects"]) + " "
        subprocess.run(["bash", "-c", command], cwd=folder, env=shop.env, input="", capture_output=True, timeout=20)
        for marker in folder.glob("[mk]*"):
            made += 1
            assert f"{marker} " in foreseen or foreseen.endswith(" more "), command
    assert made > 100


@pytest.mark.parametrize("seed", range(3))
def test_accepts_whatever_bash_accepts(seed):
    generator, chance, accepted = Generator(seed), random.Random(seed), 0
    for _ in range(150):
        text = generator.command(2)
        cut = chance.randrange(len(text))
        text = text[:cut] + chance.choice(["", " ", "\n", ";", "#", "\\\n"]) + text[cut + chance.randrange(2) :]
        tree = parse(text)
        # Bash leaves these unread until they run, so -n says nothing of them.
        if not any(lazy in text for lazy in ("`", "<<", "((", "${")):
            checked = subprocess.run(["bash", "-n"], input=text, text=True, capture_output=True)
            if not checked.returncode and not checked.stderr:
                accepted += 1
                assert "Unreadable" not in repr(tree), text
    assert accepted > 20
