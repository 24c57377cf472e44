"""Prompts and evaluation cases."""
