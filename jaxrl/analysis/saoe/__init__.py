"""What trading costs, estimated from bars, quotes and fills."""
