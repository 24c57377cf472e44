"""Confines what runs. docs/sandbox.md says what each back end holds."""
