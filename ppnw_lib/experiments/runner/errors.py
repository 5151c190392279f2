"""The runner's own error."""


class RunError(Exception):
    """The run cannot go on, for a reason that the message gives in full."""
