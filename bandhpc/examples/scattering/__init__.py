"""Neutron elastic scattering from an optical potential, calibrated to synthetic data."""
