"""Reading the user's benchmarks and tables."""
