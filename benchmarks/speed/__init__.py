"""The table of docs/speed.md."""
