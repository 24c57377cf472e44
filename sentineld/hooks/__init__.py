"""Coding agents: one small adapter for each client."""
