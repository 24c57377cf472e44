"""Developer tools, archives and network clients."""

from collections.abc import Callable

from cord.programs.call import Call
from cord.programs.tools import archives, editors, packages, runners, sockets, transfer

READERS: dict[str, Callable[[Call], None]] = {
    "after dashes": runners.after_dashes,
    "command words": runners.command,
    "compress": archives.compress,
    "editor": editors.editor,
    "environment run": runners.environment_run,
    "fd": editors.fd,
    "flock": runners.flock,
    "httpie": sockets.httpie,
    "install packages": packages.install,
    "keys": runners.keys,
    "lookup": sockets.lookup,
    "make": packages.make,
    "netcat": sockets.netcat,
    "nix command": runners.nix_command,
    "node install": packages.node_install,
    "node manager": packages.node_manager,
    "node run": packages.node_run,
    "package run": runners.package_run,
    "parallel": runners.parallel,
    "patch": archives.patch,
    "rclone": transfer.rclone,
    "rsync": transfer.rsync,
    "run target": packages.run_target,
    "scp": transfer.scp,
    "screen": runners.screen,
    "sftp": transfer.sftp,
    "socat": sockets.socat,
    "ssh": transfer.ssh,
    "subcommands": packages.subcommands,
    "tar": archives.tar,
    "unzip": archives.unzip,
    "wget": sockets.wget,
    "workspaces": packages.workspaces,
    "yq": editors.yq,
    "zip": archives.zip_,
}
