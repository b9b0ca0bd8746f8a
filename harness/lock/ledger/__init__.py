"""LOCKFILE.md: its entries, what may enter it, and its timestamps."""
