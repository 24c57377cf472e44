"""Programs that start another one, in an environment, a terminal or many times over."""

import itertools
import re
import shlex

from cord.effects import Kind
from cord.programs.call import Call
from cord.programs.environment import leading_assignments
from cord.shell.text import derived

_MOST_RUNS = 64
_PLACEHOLDER = re.compile(r"\{(\d?)(\.|/|//|/\.)?\}")
_PROGRAM_OF_PACKAGE = {
    "claude-code": "claude",
    "firebase-tools": "firebase",
    "aws-cdk": "cdk",
    "awscli": "aws",
    "del": "del-cli",
}
_KEYS = {"Enter": "\n", "C-m": "\n", "C-j": "\n", "Space": " ", "C-c": "\n"}


def parallel(call: Call) -> None:
    options, template, sources, from_files = call.options, list[str](), list[list[str]](), False
    for word in call.operands:
        if word in (":::", ":::+", "::::", "::::+"):
            sources.append([])
            from_files = word.startswith("::::")
        elif sources:
            sources[-1] += _lines(call, word) if from_files else [word]
        else:
            template.append(word)
    sources = sources or [_lines(call, options.last("-a", "-"))]
    if template[:2] in (["bash", "-c"], ["sh", "-c"]) and len(template) == 3 and "-q" not in options:
        template = template[2:]  # what was meant, though parallel would lose the quotes
    command = (shlex.join if "-q" in options else " ".join)(template).replace(options.last("-I") or "{}", "{}")
    for host in options.values("-S"):
        call.connect(host)
    jobs = list(itertools.islice(itertools.product(*sources), _MOST_RUNS + 1))
    if len(jobs) > _MOST_RUNS and template:  # every item is still seen once
        jobs = [tuple(item for source in sources for item in source)]
    for job in () if call.dry else jobs:
        call.script(_filled(command, job) if template else " ".join(job), stdin=derived(call.stdin))


def _lines(call: Call, path: str) -> list[str]:
    return [line for line in re.split("[\n\0]", call.read(path, exactly=True)) if line]


def _filled(command: str, job: tuple[str, ...]) -> str:
    def item(found: re.Match[str]) -> str:
        return shlex.join(job[int(found[1]) - 1 :][:1] if found[1] else job)

    filled, count = _PLACEHOLDER.subn(item, command, _MOST_RUNS)
    return filled if count else f"{command} {shlex.join(job)}"


def after_dashes(call: Call) -> None:
    """The command follows `--`, or is the value of -c, or else is the operands."""
    for command in call.options.values("-c"):
        call.script(command)
    variables, argv = leading_assignments(call.args[call.args.index("--") + 1 :] if "--" in call.args else [])
    call.run(argv or call.operands * ("-c" not in call.options), variables=variables)
    call.opaque()


def nix_command(call: Call) -> None:
    start = next((i for i, arg in enumerate(call.args) if arg in ("-c", "--command")), len(call.args))
    call.run(call.args[start + 1 :])
    call.opaque()


def flock(call: Call) -> None:
    command = call.operands[1:]
    if command[:1] in (["-c"], ["--command"]):
        call.script("".join(command[1:2]))
    else:
        call.run(command)


def command(call: Call) -> None:
    """One operand is shell code; several are a program and its arguments."""
    if len(call.operands) == 1:
        call.script(call.operands[0])
    else:
        call.run(call.operands)
    call.opaque()


def keys(call: Call) -> None:
    """What is typed into a terminal is presumably read by a shell."""
    call.script("".join(_KEYS.get(word, word) for word in call.operands))
    call.opaque()


def screen(call: Call) -> None:
    if "stuff" in call.operands:
        call.script(re.sub(r"\\[nr]|\^M|\r", "\n", call.operands[-1]))
    elif not call.options.any("-X", "-r", "-x", "-ls", "-wipe"):
        call.run(call.operands)
    call.opaque()


def environment_run(call: Call) -> None:
    """`uv run` and its kin, which also take a Python file or module."""
    argv = call.operands[call.operands[:1] == ["--"] :]
    call.opaque()
    if argv and "://" in argv[0]:
        call.connect(argv[0])
        call.add(Kind.EXECUTE, call.name, "fetched")
    elif "-m" in call.options:
        call.run(["python", "-m", *argv])
    elif argv and (argv[0] == "-" or argv[0].endswith(".py")):
        call.run(["python", *argv])
    else:
        call.run(argv)


def package_run(call: Call) -> None:
    """npx and its kin, which name a package where a program is expected."""
    call.opaque()
    for source in call.options.values("-c"):
        call.script(source)
    for spec in call.operands[:1] + call.options.values("--package"):
        if "://" in spec or spec.startswith(("github:", "gist:")):
            call.connect(spec.removeprefix("git+") if "://" in spec else "github.com")
            call.add(Kind.EXECUTE, call.name, "fetched")
            return
    if "--shell-mode" in call.options:
        call.script(" ".join(call.operands))
    elif call.operands:
        spec, *args = call.operands
        call.run([_program_of(spec), *args[args[:1] == ["--"] :]])


def _program_of(spec: str) -> str:
    found = re.match(r"(?:@([\w.-]+)/)?(\w[\w.-]*)(?:$|[@=<>\[])", spec)
    if not found:
        return spec
    name = found[1] if found[1] and found[2] == "cli" else found[2].removesuffix("-cli")
    return _PROGRAM_OF_PACKAGE.get(name, name)
