"""Reads, checks, pins and watches policy files."""
