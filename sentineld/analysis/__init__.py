"""Agents that advise. They reach a model only through the gate."""
