"""Ranks: teams, errors across ranks, threads and the per-rank log. The only user of mpi4py."""
