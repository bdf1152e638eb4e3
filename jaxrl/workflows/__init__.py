"""Whole jobs: an env, an algorithm, defaults, a run folder and a report. One per command."""
