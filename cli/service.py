"""`sentinel service`."""
