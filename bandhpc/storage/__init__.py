"""Tables in, HDF5 out."""
