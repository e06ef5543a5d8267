"""Examples that an installed copy can run."""
