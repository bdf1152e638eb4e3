"""`python -m experiments.benchmarks [SUBJECT]`: rates beside their peers, from one run."""
