"""The calls that wire the lower layers together, and their result."""
