"""What a plan will cost in tokens, disk and GPU-hours."""
