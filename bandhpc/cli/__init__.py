"""The bandhpc command and its study file."""
