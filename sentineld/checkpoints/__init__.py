"""Knows each file of a project, and keeps what undo needs."""
