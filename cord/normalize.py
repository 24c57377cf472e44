"""Turns an action of any sort into effects."""

from cord import limits
from cord.action import Action, Fetch, File, Files, Shell, Undo
from cord.analysis import Analysis
from cord.context import Context
from cord.effects import Kind
from cord.shell.interpreter import Interpreter
from cord.shell.state import State
from cord.shell.text import UNKNOWN, shown

FILE_TOOL = "a file tool"


class Unjudgeable(Exception):
    """The message says why the action cannot be read."""


def analyse(action: Action, context: Context) -> Analysis:
    request = action.request
    try:
        size = sum(len(text.encode()) for text in (str(request), *getattr(request, "arguments", ())))
    except UnicodeEncodeError:
        raise Unjudgeable("it holds bytes that are not valid UTF-8") from None
    if size > limits.COMMAND_BYTES:
        raise Unjudgeable(f"it is {size:,} bytes long, and the limit is 4 MB")
    if "\0" in str(request):
        raise Unjudgeable("it holds a NUL byte")
    if not action.cwd.startswith("/") or context.machine.kind(action.cwd) != "folder":
        raise Unjudgeable("its working directory does not exist; change to one that does")

    analysis = Analysis(action, context.machine, context.policy, context.project)
    try:
        if isinstance(request, Shell):
            _shell(request, analysis)
        elif isinstance(request, File | Files):
            for file in request.files if isinstance(request, Files) else [request]:
                _file(file, analysis)
        elif isinstance(request, Fetch):
            for url in request.urls:
                analysis.connect(url, "a fetch tool", sends=url if context.policy.secret_values.find(url) else "")
        elif isinstance(request, Undo):
            analysis.add(Kind.WRITE, context.project, "tree", "undo")
        else:
            analysis.add(Kind.NETWORK, request.address, "tried")
            analysis.scripts.update(request.scripts)
    except limits.TooComplex as error:
        raise Unjudgeable(str(error)) from None
    except RecursionError:
        raise Unjudgeable(f"it is nested more than {limits.NESTING} levels deep") from None
    return analysis


def _shell(request: Shell, analysis: Analysis) -> None:
    env, cwd = analysis.action.env, analysis.action.cwd
    state = State(cwd, env, arguments=request.arguments or ("bash",))
    if env is None:
        state = state.set({"HOME": analysis.policy.home, "PATH": "/usr/bin:/bin", "CDPATH": None})
    else:
        options = f"{env.get('BASHOPTS', '')}:{env.get('SHELLOPTS', '')}".split(":")
        # Bash keeps an inherited PWD that leads here, and `cd ..` starts from that.
        logical = env.get("PWD", "")
        if logical != cwd and logical.startswith("/") and analysis.machine.resolve(logical) == cwd:
            cwd = logical
        state = state._replace(cwd=cwd, options=frozenset(options))
    Interpreter(analysis).start(request.command, state, UNKNOWN)


def _file(request: File, analysis: Analysis) -> None:
    cwd = analysis.action.cwd
    if request.path.startswith("~/"):  # some tools expand it and some do not
        _file(request._replace(path=analysis.policy.home + request.path[1:]), analysis)
    if request.operation in ("read", "edit", "move"):
        analysis.read(request.path, cwd, FILE_TOOL)
    if request.operation in ("write", "edit"):
        analysis.write(
            request.path, cwd, FILE_TOOL, "replace" if request.operation == "write" else "edit", shown(request.content)
        )
    elif request.operation == "delete":
        analysis.delete(request.path, cwd, FILE_TOOL, "sweep")
    elif request.operation == "move":
        analysis.delete(request.path, cwd, FILE_TOOL, "move")
        analysis.write(request.destination, cwd, FILE_TOOL, "replace", follow=False)
