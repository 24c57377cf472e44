import hashlib
import random
import shutil

import pytest

from sentineld import paths
from sentineld.audit.segments import path_of
from sentineld.audit.verify import verify


@pytest.fixture(autouse=True)
def twelve_entries(record, small_segments):
    record(12)
    assert (verify().entries, verify().problem) == (12, None)


def change(number, how):
    path_of(number).write_bytes(b"".join(how(path_of(number).read_bytes().splitlines(keepends=True))))


def rechain():
    previous = b"GENESIS"
    for path in sorted(paths.audit().iterdir()):
        lines = []
        for line in path.read_bytes().splitlines():
            previous = hashlib.sha256(previous + line[83:-1]).hexdigest().encode()
            lines.append(line[:9] + previous + line[73:] + b"\n")
        path.write_bytes(b"".join(lines))


def edit():
    change(2, lambda lines: [line.replace(b"echo 5", b"echo X") for line in lines])


def forge():
    change(3, lambda lines: [*lines, lines[-1].replace(b'"seq":12', b'"seq":13')])
    rechain()


# What is done, and the entry, segment and line that must be named.
HARMS = {
    "edit": (edit, (6, 2, 2)),
    "removal": (lambda: change(2, lambda lines: lines[:2] + lines[3:]), (7, 2, 3)),
    "reordering": (lambda: change(1, lambda lines: lines[::-1]), (1, 1, 1)),
    "truncation": (lambda: change(3, lambda lines: lines[:-1]), (12, 3, 4)),
    "cut inside a signed line": (lambda: change(3, lambda lines: [*lines[:-1], lines[-1][:-1]]), (12, 3, 4)),
    "cut inside an old segment": (lambda: change(1, lambda lines: [*lines[:-1], lines[-1][:-9]]), (4, 1, 4)),
    "missing segment": (lambda: path_of(2).unlink(), (5, 3, 1)),
    "no segments": (lambda: shutil.rmtree(paths.audit()), (1, 1, 1)),
    "rewrite": (lambda: (edit(), rechain()), (12, 3, 4)),
    "forged entry": (forge, (13, 3, 5)),
    "missing head": (lambda: paths.audit_head().unlink(), None),
    "empty head": (lambda: paths.audit_head().write_bytes(b""), None),
    "missing head and segments": (lambda: (paths.audit_head().unlink(), shutil.rmtree(paths.audit())), None),
    "another key": (lambda: (paths.signing_key().unlink(), paths.public_key().unlink()), None),
}


@pytest.mark.parametrize("name", HARMS)
def test_harm_is_named_and_no_restart_clears_it(name, record):
    harm, place = HARMS[name]
    harm()
    problem = verify().problem
    assert problem
    if place:
        assert (problem.seq, problem.file, problem.line) == (place[0], str(path_of(place[1])), place[2])
    for count in (0, 2):
        record(count)
        assert verify().problem


def test_any_cut_or_flipped_bit_fails_before_and_after_a_restart(record, tmp_path):
    generator = random.Random(7)
    pristine = shutil.copytree(paths.state(), tmp_path / "pristine")
    for attempt in range(400):
        path = generator.choice([path_of(1), path_of(2), path_of(3), paths.audit_head()])
        original = path.read_bytes()
        at = generator.choice([generator.randrange(len(original)), len(original) - generator.randint(1, 3)])
        flipped = original[:at] + bytes([original[at] ^ 1 << generator.randrange(8)]) + original[at + 1 :]
        path.write_bytes(generator.choice([flipped, original[:at]]))
        assert verify().problem, (path.name, at)
        if attempt % 5:
            path.write_bytes(original)
        else:
            record(1)
            assert verify().problem, (path.name, at)
            shutil.rmtree(paths.state())
            shutil.copytree(pristine, paths.state())
        assert verify().problem is None


def test_the_private_key_is_not_needed():
    paths.signing_key().unlink()
    assert verify().problem is None
