"""Commands that run in a container, and what the container is given of this machine."""

import posixpath
import re

from cord.effects import Effect, Kind
from cord.paths import within
from cord.programs.call import Call
from cord.programs.elsewhere import elsewhere
from cord.programs.options import Grammar, Options
from cord.shell.text import UNKNOWN, known

_EVERYTHING = f"{UNKNOWN}everything"
"""Stands for what an unfiltered `docker ps -q` prints."""
_HOST_NAMESPACES = ("--pid", "--ipc", "--uts", "--userns", "--cgroupns")
_WIDE_POWERS = r"(?i)(CAP_)?(ALL|SYS_ADMIN|SYS_MODULE|SYS_RAWIO|DAC_READ_SEARCH)$|.*(unconfined|label[=:]disable)"
_GLOBAL = Grammar(
    values=[
        *("-H --host", "-c --context", "--config", "-l --log-level", "-n --namespace", "-f --file", "--env-file"),
        *("-p --project-name", "--profile", "--project-directory", "--ansi", "--progress"),
    ],
    stops=True,
)
_START = Grammar(
    flags=["--rm", "--init", "--privileged", "--detach", "--interactive", "--tty", "--build", "--read-only"],
    values=[
        *("-v --volume", "-e --env", "-w --workdir", "-u --user", "-p --publish", "-l --label", "-m --memory"),
        *("-h --hostname", "-a --attach", "-c --cpu-shares", "--network --net", *_HOST_NAMESPACES, "--name", "--mount"),
        *("--env-file", "--entrypoint", "--platform", "--restart", "--cap-add", "--cap-drop", "--security-opt"),
        *("--device", "--gpus", "--cpus", "--add-host", "--dns", "--link", "--tmpfs", "--shm-size", "--ulimit"),
        *("--pull", "--volumes-from", "--log-driver", "--log-opt", "--health-cmd", "--health-interval", "--expose"),
        *("--group-add", "--runtime", "--sysctl", "--index", "--pids-limit", "--network-alias", "--memory-swap"),
    ],
    stops=True,
)


def docker(call: Call) -> None:
    words = _GLOBAL.parse(call.args).operands
    if words[:1] in (["container"], ["compose"]):
        words = _GLOBAL.parse(words[1:]).operands
    verb, *rest = words or [""]
    if verb in ("run", "create", "exec"):
        call.dry = "--dry-run" in call.args[: -len(words)]  # a later one belongs to the command inside
        _start(call, _START.parse(rest), fresh=verb != "exec")
    elif verb == "cp" and len(call.operands) > 2:
        copy(call, *call.operands[-2:])
    elif verb in ("ps", "ls", "images") and "-q" in call.options and not call.options.any("-f", "--filter"):
        call.prints(_EVERYTHING + "\n" if len(rest) == sum(word.startswith("-") for word in rest) else UNKNOWN)
    elif verb in ("rm", "rmi", "kill", "stop") and _EVERYTHING in rest:
        call.remote("destroy")


def copy(call: Call, source: str, destination: str) -> None:
    """`name:path` is inside a container."""
    name = posixpath.basename(source.rpartition(":")[2])
    if ":" not in source:
        call.read(source)
    if ":" not in destination:
        call.write(posixpath.join(destination, name) if call.is_folder(destination) else destination, "edit")


def _start(call: Call, options: Options, fresh: bool) -> None:
    powers = options.values("--cap-add", "--security-opt")
    if (
        options.last("--privileged", "false") != "false"
        or "host" in options.values(*_HOST_NAMESPACES)
        or any(re.match(_WIDE_POWERS, power) for power in powers)
        or any(device.partition(":")[0] in call.analysis.policy.devices for device in options.values("--device"))
    ):
        call.risk("escape")
    mounts = _mounts(call, options)
    argv = options.values("--entrypoint") + options.operands[1:]
    if not argv or argv[0].startswith("-"):
        return
    variables = dict(pair.split("=", 1) for pair in options.values("-e") if "=" in pair)
    with elsewhere(call, shared=False):
        call.chdir(options.last("-w", "."))
        call.run(argv, variables=variables)
        on_host = _take_file_changes(call, mounts, fresh)
    for effect, path in on_host:
        if effect.kind is Kind.DELETE:
            call.delete(posixpath.join(path, UNKNOWN) if effect.pattern else path, "sweep")
        else:
            call.write(path, "edit")


def _take_file_changes(call: Call, mounts: dict[str, str], fresh: bool) -> list[tuple[Effect, str]]:
    """Take out changes to bind mounts, with their paths here, and those that vanish with a fresh container."""
    analysis, on_host = call.analysis, []
    for effect in [effect for effect in analysis.effects if effect.changes_files]:
        mount = max((place for place in mounts if within(effect.target, place)), key=len, default="")
        if mounts.get(mount):
            on_host.append((effect, mounts[mount] + effect.target[len(mount) :]))
        elif mount or not fresh or analysis.policy.is_vital(effect.target) or effect.target in analysis.policy.devices:
            continue
        del analysis.effects[effect]
    return on_host


def _mounts(call: Call, options: Options) -> dict[str, str]:
    """For each writable place in the container, its path here, or nothing for a volume."""
    specs = [[*spec.split(":"), "", ""][:3] for spec in options.values("-v")]
    for spec in options.values("--mount"):
        fields = dict(field.partition("=")[::2] for field in spec.split(","))
        source = fields.get("source") or fields.get("src", "")
        place = fields.get("target") or fields.get("dst") or fields.get("destination", "")
        specs.append([source, place, "ro" if fields.keys() & {"ro", "readonly"} else ""])
    mounts = {}
    for source, place, mode in specs[:100]:
        is_bound, writable = bool(place) and source.startswith(("/", ".")), "ro" not in mode.split(",")
        if is_bound and known(source):
            _share(call, source, writable)
        if place and writable:
            mounts[place.rstrip("/") or "/"] = source if is_bound else ""
    return mounts


def _share(call: Call, source: str, writable: bool) -> None:
    path = call.locate(source).path
    if call.analysis.policy.is_vital(path) or re.search(r"(docker|podman|containerd)\.sock$|^(/var)?/run$", path):
        call.risk("escape")
        return
    call.read(source)
    if writable and not within(path, call.analysis.project):
        call.write(source, "edit")


def kubectl(call: Call) -> None:
    verb, *rest = call.operands or [""]
    if verb in ("exec", "rsh"):
        dashes = call.options.dashes
        with elsewhere(call, shared=True):
            call.run(rest[1:] if dashes is None else call.operands[dashes:])
    elif verb == "cp" and len(rest) == 2:
        copy(call, *rest)
        if ":" in rest[1]:
            call.remote("deploy")
