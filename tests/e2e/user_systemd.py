"""A real `systemd --user` for one world, in private namespaces and a cgroup of its own."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.world import World, eventually

SYSTEMD = shutil.which("systemd", path="/usr/lib/systemd:/lib/systemd")
UNSHARE = ["unshare", "--mount", "--cgroup", "--pid", "--net", "--fork", "--kill-child", "--mount-proc"]

# The shell stays as process 1, or systemd would take itself for the system's manager.
BOOT = """set -e
mount --bind "$1" /sys/fs/cgroup
mount -t tmpfs tmpfs /run
mkdir -p /run/systemd/system
"$2" --user --log-target=console &
wait
"""
# All the units that it sees besides the world's own, so that none of the machine's start.
TARGETS = {
    "default.target": "[Unit]\nRequires=basic.target\nAfter=basic.target\n",
    "basic.target": "[Unit]\nWants=sockets.target\nAfter=sockets.target\n",
    "sockets.target": "[Unit]\nDescription=Sockets\n",
}


def make_cgroup():
    if os.geteuid() != 0:
        pytest.skip("a private systemd needs root, for its cgroup and namespaces")
    if not SYSTEMD:
        pytest.skip("systemd is not installed")
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("this machine does not allow private namespaces")
    trees = [mount.mountpoint for mount in psutil.disk_partitions(all=True) if mount.fstype == "cgroup2"]
    if not trees or not os.access(trees[0], os.W_OK):
        pytest.skip("this machine has no writable cgroup2 tree")
    return Path(tempfile.mkdtemp(prefix="sentinel-test-", dir=trees[0]))


class SystemdWorld(World):
    """Once booted, it runs every command inside the namespaces, where process ids mean the same to all."""

    inside = ()

    def run(self, *argv, cwd=None, **options):
        enter = [*self.inside, f"--wd={cwd or self.project}"] if self.inside else []
        return super().run(*enter, *argv, cwd=cwd, **options)

    def systemctl(self, *arguments, **options):
        return self.run("systemctl", "--user", *arguments, **options).stdout.strip()

    def show(self, name, unit="sentineld.service"):
        return self.systemctl("show", "--value", f"--property={name}", unit)

    @contextlib.contextmanager
    def booted(self):
        """From login until the power goes."""
        cgroup = make_cgroup()
        units = self.root / "units"
        units.mkdir(exist_ok=True)
        for name, text in TARGETS.items():
            (units / name).write_text(text)
        search = f"{self.home}/.config/systemd/user:{units}"
        join = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup]
        outer = subprocess.Popen(
            [*join, *UNSHARE, "sh", "-c", BOOT, "boot", cgroup, SYSTEMD],
            env=self.env | {"SYSTEMD_UNIT_PATH": search, "SYSTEMD_GENERATOR_PATH": str(self.root / "no-generators")},
            stdin=subprocess.DEVNULL,
        )
        try:
            eventually(lambda: (self.root / "run/systemd/private").exists())
            (first,) = psutil.Process(outer.pid).children()
            self.inside = ("nsenter", f"--target={first.pid}", "--mount", "--pid", "--net")
            eventually(lambda: self.systemctl("is-active", "default.target", status=None) == "active")
            yield self
        finally:
            self.inside = ()
            outer.kill()  # and with it everything in the namespaces
            outer.wait()
            eventually(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
            for folder, _, _ in os.walk(cgroup, topdown=False):
                os.rmdir(folder)
            shutil.rmtree(self.root / "run")
            (self.root / "run").mkdir(mode=0o700)
