"""Policy, as TOML data."""
