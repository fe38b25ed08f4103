"""From regions to kernels in plain typed C, and to the host code that launches them."""
