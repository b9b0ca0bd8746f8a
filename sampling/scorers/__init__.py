"""Scorers rank chains without seeing the right answer."""
