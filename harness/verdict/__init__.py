"""Deciding the criteria from evidence, and putting the results on record."""
