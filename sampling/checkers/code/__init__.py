"""Python programs, graded by running them on tests in a sandbox."""
