"""Statistics: arrays or frames in, frozen results out. No files, clock or global random state."""
