"""Mathematical answers in LaTeX. Only the worker (`service`, `evaluation`, `magnitude`) imports sympy."""
