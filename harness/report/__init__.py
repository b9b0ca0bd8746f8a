"""What people read: the report, and the tables and sentences that it shares with the terminal."""
