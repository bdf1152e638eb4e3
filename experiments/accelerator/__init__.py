"""Parity and speed on whichever device JAX finds, in one command."""
