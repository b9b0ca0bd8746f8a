"""Models and PRMs on a running server."""
