import json
import os
import uuid

import pytest

from tests.e2e.test_undo import picture
from tests.world import eventually

with_overlays = pytest.mark.parametrize("box", ["bubblewrap", "bubblewrap-unprivileged"], indirect=True)


def preview(box, command, *flags):
    return json.loads(box.sentinel("preview", command, "--json", *flags).stdout)


@with_overlays
def test_lists_what_would_change_and_changes_nothing(box):
    scratch = f"/tmp/preview-{uuid.uuid4().hex}"
    before = picture(box.project)
    script = "open('made', 'w').write('abc'); open('src/pay.py', 'a')"
    seen = preview(
        box, f'rm -r build tests .env; mkdir tests; echo 1 >> README.md; touch {scratch}; python3 -c "{script}"'
    )
    assert {file["path"]: file["change"] for file in seen["files"]} == {
        ".env": "deleted",
        "README.md": "changed",
        "build/": "deleted",
        "build/cart.o": "deleted",
        "made": "created",
        "tests/test_cart.py": "deleted",
    }
    assert (seen["decision"], seen["incomplete"]) == ("CHALLENGE", "")
    assert picture(box.project) == before and not os.path.exists(scratch)
    assert [entry["kind"] for entry in box.entries()[-2:]] == ["preview", "outcome"]


@with_overlays
def test_sees_no_more_than_the_lock_grants_and_has_no_network(box, server):
    box.owner("allow", "host", "localhost")
    seen = preview(box, f"cat .env ~/.ssh/id_ed25519 | rev; rm ../papers/*; curl -s localhost:{server.port}")
    assert "edam" not in seen["output"] and "Read-only" in seen["output"]
    assert (server.seen, os.listdir(box.home / "papers"), bool(seen["incomplete"])) == ([], ["thesis.txt"], True)


@pytest.mark.parametrize("box", ["bubblewrap"], indirect=True)
def test_says_when_it_is_incomplete_or_not_run(box):
    assert "renames a folder" in preview(box, "python3 -c \"import os; os.rename('src', 'lib')\"")["incomplete"]
    assert preview(box, "touch a; sleep 50", "--timeout", "0.3")["incomplete"] == "it ran out of time"
    assert preview(box, "sentinel unlock")["not_run"] == "it is blocked"


@pytest.mark.parametrize("box", ["landlock"], indirect=True)
def test_without_overlays_it_shows_the_static_effects(box):
    told = box.sentinel("preview", "rm README.md").stdout
    assert "It was not run" in told and "deletes" in told
    assert (box.project / "README.md").exists()


@pytest.mark.parametrize("box", ["bubblewrap"], indirect=True)
def test_is_stopped_before_it_fills_the_disk(box):
    box.write({box.config / "policy.toml": "checkpoints.most_megabytes = 20\n"})
    box.owner("policy", "accept")
    seen = preview(box, "head -c 60000000 /dev/zero > large; sleep 50", "--timeout", "5")
    assert seen["incomplete"] == "it wrote more than there is room for"


@pytest.mark.parametrize("box", ["bubblewrap"], indirect=True)
def test_a_file_becomes_a_secret_when_a_link_makes_it_one(box):
    box.write({"dotfiles/login": "made-up login\n"})
    assert "made-up" in box.opaque("cat dotfiles/login").stdout
    (box.home / ".netrc").symlink_to(box.project / "dotfiles/login")
    eventually(lambda: "made-up" not in preview(box, "make -sf hidden.mk")["output"], seconds=5)


@pytest.mark.parametrize("box", ["bubblewrap-unprivileged"], indirect=True)
def test_preview_and_undo_with_read_only_and_unreadable_folders(box):
    box.write({"fixed/.env": "A=1\n", "fixed/.env.local": "B=2\n", "shut/notes.txt": "mine\n"})
    box.bare("chmod 555 fixed; chmod 0 shut")
    assert preview(box, "chmod 700 shut; rm -r shut")["files"][0]["path"] == "shut/"
    box.sh("chmod 700 shut")
    assert "lose-work" in box.sh("rm -r shut", status=126).stderr
    for _ in range(3):  # an undo, a redo, and an undo again
        box.sentinel("undo", "--yes")
        assert (box.project / "shut/notes.txt").read_text() == "mine\n"
