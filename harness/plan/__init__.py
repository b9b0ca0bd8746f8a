"""What the user writes: a study's folder, its YAML plans, and the options of a run."""
