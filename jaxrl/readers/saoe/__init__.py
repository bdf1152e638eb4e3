"""Files and DataFrames to markets and orders. Only these modules of the env need pandas."""
