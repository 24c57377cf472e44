import pytest

from tests.world import World


@pytest.fixture
def world(tmp_path):
    """No passphrase, lock or daemon yet."""
    made = World(tmp_path)
    yield made
    made.close()


@pytest.fixture
def locked(world):
    world.lock("--host", "api.example.com")
    return world
