"""What a study will show and what it will cost, before it is run."""
