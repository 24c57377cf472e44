"""The passphrase, the locks that it makes, and the challenges that it answers."""
