"""What people read: the report and the summaries on a terminal."""
