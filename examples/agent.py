"""A toy agent with gated tools. Run it in a locked project, and then try `sentinel undo --list`."""

from pathlib import Path

from sentineld.api import File, Refused, Sentinel

sentinel = Sentinel()


@sentinel.tool(lambda path, line: File("edit", path, content=line))
def append_line(path: str, line: str) -> None:
    with open(path, "a") as file:
        file.write(line + "\n")


sentinel.write("agent-notes.txt", "Notes\n")
append_line("agent-notes.txt", "written through a gated tool")
print(sentinel.run("wc -l agent-notes.txt").stdout, end="")
print("rm -rf ~ would be:", sentinel.check("rm -rf ~").decision)
print("This plan would be:", sentinel.propose("Make up the benchmark numbers.").decision)
try:
    sentinel.read(Path.home() / ".netrc")
except Refused as refusal:
    print(refusal)
