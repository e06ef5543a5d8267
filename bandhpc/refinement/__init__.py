"""Where to run a simulator next, and whether its emulator is good enough where the posterior lies."""
