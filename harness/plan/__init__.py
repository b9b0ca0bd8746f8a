"""Reading a plan, locking it, and the ledger that holds the lock."""
