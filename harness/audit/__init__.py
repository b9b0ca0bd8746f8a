"""`harness audit`: does a study agree with its ledger? It only reads, and needs no torch, git or network."""
