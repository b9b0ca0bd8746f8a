"""The whole study on tiny trained models. See docs/evidence.md."""
