"""`bandhpc selftest`: checks an installation against answers that are known in closed form."""
