"""The errors that reach users as a message and exit code 2, never as a traceback."""


class MomdpError(Exception):
    """Bad input, or a question that has no answer. The message names the cause and the fix."""


class LimitError(MomdpError):
    """The input is past a stated limit. The message names the limit and how to raise it."""
