"""The costs of trading, from bars, quotes and fills, and the schedules that a policy must beat."""
