"""MPI-parallel Bayesian calibration of expensive simulators."""
