import pytest

from tests.world import World, write


@pytest.fixture(scope="session")
def shop(worlds):
    """A locked project with uncommitted work, a stash and an unmerged branch. Its commands are only checked."""
    world = World(f"{worlds}/shop")
    write(world.project, {"wipe.sh": '#!/bin/sh\nrm -rf "$HOME/papers"\n', "make.sh": "#!/bin/sh\nmkdir -p build\n"})
    (world.project / "papers").symlink_to("../papers")
    (world.home / "shop-old").mkdir()
    world.bare(
        """git add -A && git commit -qm scripts
        git remote add origin https://git.example.com/shop.git
        git branch merged
        git switch -qc idea && echo idea >>README.md && git commit -qam idea && git switch -qc work main
        echo parked >>src/pay.py && git stash -q
        echo unsaved >>src/cart.py && echo todo >notes.txt"""
    )
    world.lock("--host", "git.example.com", "--host", "api.example.com", "--host", "localhost")
    yield world
    world.close()
