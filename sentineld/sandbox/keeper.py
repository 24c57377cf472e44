"""Process 1 of a project's namespaces. It runs as a script, inside them, with nothing of Sentinel's imported.

It makes sockets and views there for the daemon. It outlives a daemon for as long as any command does, so that
a restart kills nothing.
"""

import contextlib
import json
import os
import select
import signal
import socket
import sys


def _view(argv: list[str], arguments: int) -> list[int]:
    """Have bubblewrap build a mount namespace, and keep hold of it once bubblewrap has gone."""
    ours, theirs = socket.socketpair()
    with ours, ours.makefile(errors="replace") as output:
        with theirs:
            streams = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), stream) for stream in range(3)]
            actions = [*streams, (os.POSIX_SPAWN_DUP2, arguments, 3)]
            os.posix_spawn(argv[0], argv, {}, file_actions=actions, setsigdef=[signal.SIGCHLD])
        said = output.readline().strip()
        if not said.isdigit():
            raise OSError(said or "bubblewrap ended without a word")
        return [os.open(f"/proc/{said}/ns/{name}", os.O_RDONLY) for name in ("mnt", "user")]


def _is_alone() -> bool:
    return sum(name.isdigit() for name in os.listdir("/proc")) == 1


def _serve(daemon: socket.socket) -> None:
    while (received := socket.recv_fds(daemon, 1 << 16, 1, socket.MSG_CMSG_CLOEXEC))[0]:
        kind, *arguments = json.loads(received[0])
        made, problem = list[int](), ""
        try:
            if kind == "socket":
                made = [socket.socket(*arguments).detach()]
            elif kind == "view":
                made = _view(arguments, received[1][0])
            elif kind == "alone":
                problem = "" if _is_alone() else "commands are running"
            else:
                made = [os.open(f"/proc/self/ns/{name}", os.O_RDONLY) for name in arguments]
        except OSError as error:
            problem = str(error)
        socket.send_fds(daemon, [b"." + problem.encode(errors="replace")], made)
        for descriptor in made + received[1]:
            os.close(descriptor)


def main() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # which reaps the orphans
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # process 1 gets only the signals that it handles
    listener = socket.socket(fileno=int(sys.argv[1]))
    listener.set_inheritable(False)
    while True:
        if select.select([listener], [], [], 1)[0]:
            with listener.accept()[0] as daemon, contextlib.suppress(OSError):
                _serve(daemon)
        if _is_alone():
            return


if __name__ == "__main__":
    main()
