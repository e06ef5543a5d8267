"""A study with its code loaded, as calls of the library."""
