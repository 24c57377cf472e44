"""`sentinel service`, under a real user systemd."""

import json
import os
import stat
import sys
from pathlib import Path

import pytest

from tests.e2e.user_systemd import SystemdWorld
from tests.world import BIN, eventually, write


@pytest.fixture
def machine(tmp_path):
    with SystemdWorld(tmp_path).booted() as made:
        yield made


def daemon_pid(machine):
    return str(json.loads(machine.sentinel("daemon", "status", "--json").stdout)["pid"])


def under_systemd(machine):
    machine.sh("true")
    return daemon_pid(machine) == machine.show("MainPID")


def unit_files(machine):
    return [name for _, _, names in os.walk(machine.root) for name in names if name.startswith("sentineld.")]


def test_install_takes_over_from_a_self_started_daemon_and_keeps_the_lock(machine):
    machine.lock()
    old = daemon_pid(machine)
    machine.sentinel("service", "install")
    assert under_systemd(machine)
    assert daemon_pid(machine) != old
    machine.sh("echo gated > note.txt")
    assert (machine.project / "note.txt").read_text() == "gated\n"
    machine.refused("rm ~/papers/thesis.txt")
    machine.sentinel("audit", "verify")

    folder = machine.root / "run/sentinel"
    assert (machine.state / "run").resolve() == folder
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert stat.S_IMODE((folder / "control.sock").stat().st_mode) == 0o600


def test_first_use_starts_the_daemon_which_reports_ready(machine):
    machine.sentinel("service", "install")
    machine.sentinel("daemon", "stop")
    eventually(lambda: machine.show("ActiveState") == "inactive")
    assert machine.sh("echo hello").stdout == "hello\n"
    assert [machine.show(name) for name in ("Type", "SubState", "NRestarts")] == ["notify", "running", "0"]
    assert under_systemd(machine)


def test_the_watchdog_spares_a_healthy_daemon_and_replaces_a_stuck_one(machine):
    machine.sentinel("service", "install")
    assert machine.show("WatchdogUSec") == "30s"
    write(machine.home, {".config/systemd/user/sentineld.service.d/quick.conf": "[Service]\nWatchdogSec=2\n"})
    machine.sentinel("service", "install")
    first, started = daemon_pid(machine), int(machine.show("WatchdogTimestampMonotonic"))
    eventually(lambda: int(machine.show("WatchdogTimestampMonotonic")) > started + 2_500_000)
    assert daemon_pid(machine) == first

    machine.bare(f"kill -STOP {first}")
    eventually(lambda: machine.show("NRestarts") == "1")
    assert under_systemd(machine)
    assert daemon_pid(machine) != first


def test_install_and_uninstall_can_be_repeated_and_leave_nothing(machine):
    for _ in range(2):
        machine.sentinel("service", "install")
        assert under_systemd(machine)
    assert "Removed" in machine.sentinel("service", "uninstall").stdout
    assert unit_files(machine) == []
    assert machine.systemctl("list-units", "--all", "--no-legend", "sentineld.*") == ""
    machine.sentinel("daemon", "status", status=1)

    assert machine.sh("echo hello").stdout == "hello\n"
    alone = daemon_pid(machine)
    assert "not installed" in machine.sentinel("service", "uninstall").stdout
    assert daemon_pid(machine) == alone


def test_the_units_carry_odd_paths_that_systemd_itself_was_not_given(machine):
    odd = machine.root / "50%h o'd\"d $HOME \\n é"
    odd.mkdir()
    chosen = {"HOME": f"{odd}/home", "XDG_STATE_HOME": f"{odd}/state", "XDG_CONFIG_HOME": f"{machine.root}/my %h"}
    machine.env |= chosen
    (odd / "venv").symlink_to(sys.prefix)
    python = odd / "venv/bin" / Path(sys.executable).name
    machine.run(python, BIN / "sentinel", "service", "install")
    assert under_systemd(machine)

    process = f"/proc/{daemon_pid(machine)}"
    environment = machine.run("cat", f"{process}/environ").stdout.split("\0")
    assert {f"{name}={value}" for name, value in chosen.items()} <= set(environment)
    assert machine.run("cat", f"{process}/cmdline").stdout.split("\0")[0] == str(python)
    assert machine.run("readlink", f"{process}/fd/2").stdout == f"{odd}/state/sentinel/daemon.log\n"
    machine.sentinel("service", "uninstall")
    assert unit_files(machine) == []


def test_the_service_is_used_after_a_reboot_even_if_a_daemon_started_itself_in_between(tmp_path):
    machine = SystemdWorld(tmp_path)
    with machine.booted():
        machine.sentinel("service", "install")
    machine.sh("true")  # as a cron job would, with nobody logged in
    machine.close()
    with machine.booted():
        assert machine.show("ActiveState") == "inactive"
        assert under_systemd(machine)


def test_a_service_that_cannot_start_is_taken_out_again(machine):
    broken = "[Service]\nExecStartPre=/bin/false\n"
    write(machine.home, {".config/systemd/user/sentineld.service.d/broken.conf": broken})
    assert "was not installed" in machine.sentinel("service", "install", status=1).stderr
    assert unit_files(machine) == []
    assert machine.sh("echo hello").stdout == "hello\n"


def test_a_path_that_would_add_a_line_to_the_unit_is_refused(machine):
    done = machine.sentinel("service", "install", env={"XDG_STATE_HOME": f"{machine.root}/a\nb"}, status=1)
    assert "control characters" in done.stderr
    assert unit_files(machine) == []


@pytest.mark.parametrize("env", [{}, {"PATH": str(BIN)}], ids=["no manager", "no systemctl"])
def test_without_a_user_systemd_it_says_so_and_changes_nothing(world, env):
    world.sentinel("daemon", "start")
    before = world.pid
    assert "no user systemd" in world.sentinel("service", "install", env=env, status=1).stderr
    assert unit_files(world) == []
    assert world.pid == before
