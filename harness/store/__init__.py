"""A study's files, and what they show."""
