"""The few C functions that Python does not offer. Importing ctypes itself would double the client's start."""

import _ctypes
import posix


class _Long(_ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "l"


class _Pointer(_ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "z"


class _Function(_ctypes.CFuncPtr):
    _flags_ = _ctypes.FUNCFLAG_CDECL | _ctypes.FUNCFLAG_USE_ERRNO
    _restype_ = _Long


_LIBC = _ctypes.dlopen(None)  # type: ignore[arg-type]


def call(name: str, *arguments: int | bytes) -> int:
    function = _Function(_ctypes.dlsym(_LIBC, name))
    result: int = function(*(_Long(value) if isinstance(value, int) else value for value in arguments))
    if result & 0xFFFFFFFF == 0xFFFFFFFF:
        raise OSError(_ctypes.get_errno(), f"{name}: {posix.strerror(_ctypes.get_errno())}")
    return result & 0xFFFFFFFF


def address(data: bytes) -> bytes:
    """A pointer to `data`, to put in a structure."""
    return bytes(_Pointer(data))


def signal_descriptor(numbers: set[int]) -> int:
    mask = sum(1 << (number - 1) for number in numbers).to_bytes(128, "little")
    return call("signalfd", -1, mask, posix.O_CLOEXEC)
