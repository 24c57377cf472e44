"""HTTP, with a cap on size and time, no redirects, and nothing taken from the environment."""

import functools
import ssl
import time

import httpx2

LARGEST_REPLY = 1024 * 1024
_BUSY = (429, 502, 503, 529)
_TRIES = 3


class Unavailable(Exception):
    """The message says why there is no usable answer."""


@functools.cache
def _client() -> httpx2.Client:
    # Compression is refused, since a small reply could then unpack into a huge one.
    return httpx2.Client(trust_env=False, verify=ssl.create_default_context(), headers={"accept-encoding": "identity"})


def exchange(url: str, headers: dict[str, str], body: bytes | None, deadline: float) -> bytes:
    for attempt in range(1, _TRIES + 1):
        status, wait, data = _once(url, headers, body, deadline)
        pause = float(wait) if wait.isdecimal() else attempt / 2
        if status not in _BUSY or attempt == _TRIES or time.monotonic() + pause >= deadline:
            break
        time.sleep(pause)
    if status != 200:
        said = "a redirect, which is not followed" if 300 <= status < 400 else data[:300].decode(errors="replace")
        raise Unavailable(f"the server answered {status}: {said}")
    return data


def _once(url: str, headers: dict[str, str], body: bytes | None, deadline: float) -> tuple[int, str, bytes]:
    data, left = bytearray(), max(deadline - time.monotonic(), 0.001)
    try:
        with _client().stream("POST" if body else "GET", url, headers=headers, content=body, timeout=left) as answer:
            for piece in answer.iter_raw():
                data += piece
                if len(data) > LARGEST_REPLY:
                    raise Unavailable("the reply is over 1 MB")
                if time.monotonic() > deadline:
                    raise Unavailable("time ran out")
            return answer.status_code, answer.headers.get("retry-after", ""), bytes(data)
    except httpx2.TimeoutException:
        raise Unavailable("time ran out") from None
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise Unavailable(f"the connection failed: {error}") from None
