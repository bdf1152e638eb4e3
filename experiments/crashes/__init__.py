"""Trials of the run folder's promises, on every command that can be resumed."""
