"""Engines turn token ids into more token ids. They know nothing of plans, roles or grades."""
