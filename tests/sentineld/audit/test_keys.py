from concurrent.futures import ThreadPoolExecutor

import pytest

from sentineld import paths
from sentineld.errors import SentinelError
from sentineld.keys import PublicKey, SigningKey


def test_racing_first_uses_agree_on_one_key():
    with ThreadPoolExecutor(8) as pool:
        [signature] = set(pool.map(lambda _: SigningKey.load().sign(b"data"), range(8)))
    assert PublicKey.read().verifies(signature, b"data")
    assert not SigningKey.load().verifies(signature, b"other")
    assert not SigningKey.load().verifies(b"short", b"data")


def test_a_damaged_key_is_reported_not_replaced():
    SigningKey.load()
    paths.signing_key().write_bytes(b"\xff")
    with pytest.raises(SentinelError, match="damaged"):
        SigningKey.load()
    assert paths.signing_key().read_bytes() == b"\xff"
