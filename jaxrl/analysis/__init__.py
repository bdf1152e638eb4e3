"""Equilibria, optima, sensitivities and intervals: arrays in and arrays out, with no pandas."""
