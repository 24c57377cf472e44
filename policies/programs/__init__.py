"""One pack of programs to a file."""
