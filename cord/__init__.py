"""CORD: the engine that judges an action. It does no I/O."""
