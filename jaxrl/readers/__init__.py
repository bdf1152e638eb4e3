"""Users' files, checked once on the host and turned into arrays."""
