"""Fixing what a plan only names: checkpoints, problems and code."""
