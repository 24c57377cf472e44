"""Reads inline Python, JavaScript, Perl, Ruby and PHP for plain effects. The interpreter itself stays opaque."""

from collections.abc import Callable

from cord.inline import interpreters
from cord.programs.call import Call

READERS: dict[str, Callable[[Call], None]] = {
    "deno": interpreters.deno,
    "node": interpreters.node,
    "perl": interpreters.perl,
    "php": interpreters.php,
    "python": interpreters.python,
    "ruby": interpreters.ruby,
}
