"""The Sentinel daemon."""
