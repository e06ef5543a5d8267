"""The tables that a study names, read as data, priors and runs."""
