"""From C source to a typed tree."""
