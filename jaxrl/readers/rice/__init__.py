"""Calibrations of RICE-N."""
