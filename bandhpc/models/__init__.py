"""Models, and their posteriors given data."""
