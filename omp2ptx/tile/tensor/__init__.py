"""Products on tensor cores: further passes and lowerings of the tile IR."""
