"""Process reward models: one probability of "correct" for each step of a solution."""
