"""The plain ways of doing the same work, against which the harness is timed."""
