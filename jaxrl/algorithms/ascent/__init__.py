"""Gradient ascent: `search` climbs exact payoffs, and `supervised` fits a network to batches."""

from jaxrl.algorithms.ascent.search import (
    MAX_STEPS,
    Ascent,
    Search,
    begin,
    climb,
    num_chunks,
    solve,
)

__all__ = ["MAX_STEPS", "Ascent", "Search", "begin", "climb", "num_chunks", "solve"]
