"""The built-in envs, and the registry that makes them by name."""

from jaxrl.envs.registry import available, make, register

__all__ = ["available", "make", "register"]
