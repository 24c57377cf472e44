"""The environment that a confined command gets."""

import contextlib
import hashlib
import os
import re
import tempfile
from pathlib import Path

from cord.effects import Kind
from cord.paths import within, within_any
from cord.policy import Policy
from cord.secrets import SecretValues
from sentineld import paths
from sentineld.machine import repository_at
from sentineld.runs import Run
from sentineld.sandbox.masks import without_logins
from sentineld.sandbox.resolve import resolved

_LOGIN_IN_URL = re.compile(r"://[^/@\s:]*:[^/@\s]+@")
# Without its index a package manager would quietly fetch the same names from a public one.
_NAMES_AN_INDEX = re.compile(
    r"(?i)^(pip_(extra_)?index_url|uv_(extra_|default_)?index(_url)?|(npm|bun)_config_(@.+:)?registry"
    r"|yarn_(registry|npm_registry_server)|cargo_registries_\w+_index|goproxy|(https?|all)_proxy)$"
)
_LOCAL = "localhost,127.0.0.1,::1,0.0.0.0"


def secret_variables(env: dict[str, str], policy: Policy, values: SecretValues) -> list[str]:
    holds_login = [
        name
        for name, value in env.items()
        if len(value) > 12 and (_LOGIN_IN_URL.search(value) or values.find(value)) and not _NAMES_AN_INDEX.search(name)
    ]
    return sorted({*filter(policy.is_secret_variable, env), *holds_login})


def cache_folder(project: str, policy: Policy) -> str:
    folder = paths.caches() / f"{os.path.basename(project)[:40]}-{paths.name_for(project)[:12]}"
    if not folder.exists():
        (folder / "tmp").mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, _, source in (entry.partition("=") for entry in policy.sandbox["shared_caches"]):
            if (real := Path(source).expanduser()).exists():
                with contextlib.suppress(OSError):
                    (folder / name).parent.mkdir(exist_ok=True)
                    (folder / name).symlink_to(real)
    return resolved(folder)


def confined(run: Run, withheld: list[str], policy: Policy, cache: str, proxy_port: int) -> dict[str, str]:
    dropped = {*withheld, *policy.sandbox["withheld_variables"]}
    env = {name: value for name, value in (run.action.env or {}).items() if name not in dropped}
    for name, _, folder in (entry.partition("=") for entry in policy.sandbox["cache_variables"]):
        env.pop(name.upper(), None)
        env[name] = f"{cache}/{folder}".rstrip("/")
    proxy = f"http://sentinel:{run.token}@127.0.0.1:{proxy_port}"
    env |= dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), proxy)
    env |= {"no_proxy": _LOCAL, "NO_PROXY": _LOCAL, "NODE_USE_ENV_PROXY": "1", "SENTINEL_RUN": run.token}
    # Git would hand the proxy's password to the user's credential helpers to keep.
    no_helper = f"'credential.http://127.0.0.1:{proxy_port}.helper='"
    env["GIT_CONFIG_PARAMETERS"] = f"{env.get('GIT_CONFIG_PARAMETERS', '')} {no_helper}".strip()
    env.setdefault("UV_LINK_MODE", "copy")  # hard links cannot cross from the cache into the project
    if not any(name.lower() == "npm_config_userconfig" for name in env) and (npmrc := _npmrc(run, policy)):
        env["npm_config_userconfig"] = npmrc
    if os.getuid() == 0:  # root's tar would try to give files away, which the sandbox does not allow
        env["TAR_OPTIONS"] = f"{env.get('TAR_OPTIONS', '')} --no-same-owner".strip()
    return env


def _npmrc(run: Run, policy: Policy) -> str:
    """A copy of a hidden ~/.npmrc for npm to read, since Landlock cannot put one in its place."""
    try:
        content = without_logins(Path(policy.home, ".npmrc"))
    except OSError:
        return ""
    lock = run.lock()
    granted = [effect.target for effect in run.verdict.effects if run.verdict.approval and effect.kind is Kind.SECRET]
    if within_any(resolved(f"{policy.home}/.npmrc"), [*granted, *(lock.scope.secrets if lock else ())]):
        return ""
    return _share("npmrc", content)


def git_excludes(project: str, hidden: set[str], env: dict[str, str], policy: Policy) -> dict[str, str]:
    """Has git pass over hidden files, so that `git add -A` and `git stash -u` work and store no stand-in."""
    if not hidden or not (repository := repository_at(project)):
        return {}
    files = sorted(path for path in hidden if within(path, repository.root) and not repository.is_ignored(path))
    if not files:
        return {}
    own = (repository.config("core.excludesFile") or [str(paths.config_home() / "git/ignore")])[-1]
    content = b""
    # The project can name this file, and the daemon can read what the command cannot.
    real = resolved(os.path.join(repository.root, os.path.expanduser(own)))
    if os.path.isfile(real) and not policy.is_secret(real) and not within_any(real, ["/proc", *hidden]):
        with contextlib.suppress(OSError), open(real, "rb") as file:
            content = file.read(1 << 20)
    for path in files:
        content += b"\n" + os.fsencode(
            re.sub(r"[][*?\\ ]", r"\\\g<0>", path[len(repository.root) :]).replace("\n", "?")
        )
    excludes = _share(f"excludes-{hashlib.sha256(content).hexdigest()[:16]}", content + b"\n")
    setting = "'core.excludesFile=" + excludes.replace("'", "'\\''") + "'"
    return {"GIT_CONFIG_PARAMETERS": f"{env['GIT_CONFIG_PARAMETERS']} {setting}"}


def _share(name: str, content: bytes) -> str:
    """A file that commands can read and not change."""
    copy = paths.caches() / name
    if not copy.is_file() or copy.read_bytes() != content:
        with tempfile.NamedTemporaryFile(dir=copy.parent, delete=False) as file:
            file.write(content)
        os.replace(file.name, copy)
    return str(copy)
