"""The tables of outcomes from which every result is computed."""
