"""What can be inferred about a bridge deal."""
