"""Template libraries and their HDF5 store."""
