"""Parallel tempering: moves, tuning, evidence and convergence."""
