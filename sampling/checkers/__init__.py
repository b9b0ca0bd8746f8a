"""Checkers read the answer out of a response and compare it with the right one."""
