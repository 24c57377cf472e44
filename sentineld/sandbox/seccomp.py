"""The system-call filters, as classic BPF."""

import errno
import functools
import platform
import socket
import struct
import termios

from sentineld.callers import MARK

_X86 = {
    "ioctl": 16, "socket": 41, "connect": 42, "sendto": 44, "sendmsg": 46, "sendmmsg": 307, "kill": 62, "chmod": 90,
    "fchmod": 91, "fchmodat": 268, "add_key": 248, "request_key": 249, "keyctl": 250, "seccomp": 317,
    "setrlimit": 160, "prlimit64": 302,
}  # fmt: skip
_ARM = {
    "ioctl": 29, "socket": 198, "connect": 203, "sendto": 206, "sendmsg": 211, "sendmmsg": 269, "kill": 129,
    "fchmod": 52, "fchmodat": 53, "add_key": 217, "request_key": 218, "keyctl": 219, "seccomp": 277,
    "setrlimit": 164, "prlimit64": 261,
}  # fmt: skip
_ARCHITECTURE, _OWN = {"x86_64": (0xC000003E, _X86), "aarch64": (0xC00000B7, _ARM)}.get(platform.machine(), (0, {}))
NUMBERS = _OWN | {"io_uring_setup": 425, "fchmodat2": 452}
IS_SUPPORTED = bool(_ARCHITECTURE)
SUPERVISED = [name for name in ("connect", "kill", "chmod", "fchmod", "fchmodat", "fchmodat2") if name in NUMBERS]

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_ALLOW, _NOTIFY, _ERRNO = 0x7FFF0000, 0x7FC00000, 0x00050000
_X32_CALLS = 0x40000000
_Code = list[tuple[int, int, int, int]]


def _returns(value: int) -> _Code:
    return [(_RETURN, 0, 0, value)]


def _when(test: int, value: int, then: _Code) -> _Code:
    return [(test, 0, len(then), value), *then]


def _argument(index: int, half: int = 0) -> _Code:
    return [(_LOAD, 0, 0, 16 + 8 * index + half)]  # of an int, the kernel reads only the low half


def _call(name: str, then: _Code) -> _Code:
    return _when(_IF_EQUAL, NUMBERS[name], [*then, *_returns(_ALLOW)])


@functools.cache
def program(supervised: bool) -> bytes:
    """With `supervised` there is no network namespace, so connections are put to cli/thin/supervise.py."""
    allow, deny, absent = _returns(_ALLOW), _returns(_ERRNO | errno.EPERM), _returns(_ERRNO | errno.ENOSYS)
    code = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, _ARCHITECTURE), *absent, (_LOAD, 0, 0, 0)]
    code += _when(_IF_AT_LEAST, _X32_CALLS, absent)
    typing_in = [*_when(_IF_EQUAL, termios.TIOCSTI, deny), *_when(_IF_EQUAL, termios.TIOCLINUX, deny)]
    code += _call("ioctl", [*_argument(1), *typing_in])
    for name in ("io_uring_setup", "add_key", "request_key", "keyctl"):  # a way round this filter; the keyring
        code += _call(name, absent)
    code += _call("setrlimit", [*_argument(0), *_when(_IF_EQUAL, MARK, deny)])  # no command may shed its mark
    only_reading = [
        *_argument(2),
        *_when(_IF_AT_LEAST, 1, deny),
        *_argument(2, 4),
        *_when(_IF_AT_LEAST, 1, deny),
        *allow,
    ]
    code += _call("prlimit64", [*_argument(1), *_when(_IF_EQUAL, MARK, only_reading)])

    only_streams = [*_argument(1), (_AND, 0, 0, 0xF), *_when(_IF_EQUAL, socket.SOCK_STREAM, allow), *deny]
    only_tcp = [*_argument(2), *_when(_IF_AT_LEAST, socket.IPPROTO_TCP + 1, deny), *only_streams]
    families = [*_argument(0), *_when(_IF_EQUAL, socket.AF_UNIX, allow), *_when(_IF_EQUAL, socket.AF_NETLINK, allow)]
    for family in (socket.AF_INET, socket.AF_INET6):
        families += _when(_IF_EQUAL, family, only_tcp if supervised else allow)
    code += _call("socket", [*families, *_returns(_ERRNO | errno.EAFNOSUPPORT)])
    if supervised:
        for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):  # these could connect as they send
            code += _call(name, [*_argument(flags), *_when(_IF_ANY, socket.MSG_FASTOPEN, deny)])
        for name in SUPERVISED:
            code += _call(name, _returns(_NOTIFY))
    return b"".join(struct.pack("HBBI", *instruction) for instruction in code + allow)
