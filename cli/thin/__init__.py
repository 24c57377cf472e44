"""The clients that start before every command. They import only what is built into Python, and do no thinking."""
