"""The TD command."""

from jaxrl.workflows.td.config import NextingConfig
from jaxrl.workflows.td.job import nexting

__all__ = ["NextingConfig", "nexting"]
