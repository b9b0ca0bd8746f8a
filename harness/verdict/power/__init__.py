"""The chance of each verdict, simulated before the lock."""
