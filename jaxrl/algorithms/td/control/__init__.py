"""Learners that act: Sarsa(λ) and the actor-critic, online and linear in tile features."""
