"""The zero-trust gate: the only way to any model. Nothing else may import an HTTP client."""
