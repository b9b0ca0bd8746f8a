"""Guidance Headroom. The interface is the `harness` command; the modules of these packages are internal."""
