"""What is frozen before any data exist, and the record of all that follows."""
