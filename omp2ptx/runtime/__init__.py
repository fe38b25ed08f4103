"""The Python runtime library: C files and PTX modules, called with NumPy arrays."""
