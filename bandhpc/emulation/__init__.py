"""Gaussian-process emulators of a table of runs, and their validation."""
