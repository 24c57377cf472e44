"""Programs whose arguments need code to read. An entry in policy names one with `reader`."""

from collections.abc import Callable

from cord.programs import environment, files, find, git, git_remote, git_worktree, processes, scripts, web, wrappers
from cord.programs.call import Call

READERS: dict[str, Callable[[Call], None]] = {
    "awk": scripts.awk,
    "cat": files.cat,
    "chmod": files.chmod,
    "copy": files.copy,
    "curl": web.curl,
    "dd": files.dd,
    "env": environment.env,
    "find": find.find,
    "git": git.git,
    "git branch": git.branch,
    "git checkout": git_worktree.checkout,
    "git clean": git_worktree.clean,
    "git config": git.config,
    "git fetch": git_remote.fetch,
    "git list": git.list_files,
    "git push": git_remote.push,
    "git remote": git_remote.remote,
    "git reset": git_worktree.reset,
    "git restore": git_worktree.restore,
    "git rev-parse": git.rev_parse,
    "git rm": git_worktree.remove,
    "git stash": git.stash,
    "git worktree": git_worktree.worktree,
    "grep": find.grep,
    "kill": processes.kill,
    "link": files.link,
    "ls": find.ls,
    "mkdir": files.mkdir,
    "mktemp": files.mktemp,
    "move": files.move,
    "path": files.path_arithmetic,
    "pgrep": processes.pgrep,
    "pkill": processes.pkill,
    "printenv": environment.printenv,
    "sed": scripts.sed,
    "shell": wrappers.shell,
    "sudo": wrappers.sudo,
    "tee": files.tee,
    "which": wrappers.which,
    "xargs": wrappers.xargs,
}
