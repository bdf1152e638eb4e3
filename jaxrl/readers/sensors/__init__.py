"""Sensor logs: a row per sample and a column per channel."""
