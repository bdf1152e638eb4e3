"""Many predictions of a sensor stream, learnt online and scored against what followed."""
