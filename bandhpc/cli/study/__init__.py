"""A whole study: what it says, and the inputs and code that it names."""
