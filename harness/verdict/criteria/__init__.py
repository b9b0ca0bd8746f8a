"""Verdicts as pure functions of a lock and its evidence tables."""
