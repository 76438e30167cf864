"""The one exception that users are meant to see."""


class TruError(Exception):
    """A fault in the input or the call. The message is one line that names the cause."""
