"""The liquid-drop formula against measured nuclear masses, with a Gaussian-process discrepancy."""
