"""Simulators and tables of their runs."""
