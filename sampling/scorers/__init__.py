"""Scorers rank chains. Only the oracle sees the right answer."""
