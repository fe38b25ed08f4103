"""The error for a function that cannot run block by block."""


class SplitError(ValueError):
    """Its message has the file, the line and the reason."""
