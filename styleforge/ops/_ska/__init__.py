"""SKA, the small-kernel aggregation of LSNet."""
