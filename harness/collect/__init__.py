"""Spending tokens: turning a lock into stored units, in one process, in shards or on Ray."""
