"""Gaussian log densities, with one solver for each structure of covariance."""
