"""Sensor logs: a row per sample and a column per channel.

`log` reads a file, with `clock` to choose the columns of time and `times` to read them. `stream`
then scales the readings, bridges short gaps, and keeps the result in the run folder.
"""
