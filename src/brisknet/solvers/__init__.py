"""Solvers: `start` gives a state of plain data, and `step` advances it by one epoch."""
