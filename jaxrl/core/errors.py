"""The error that blames the input and not the code."""


class InputError(ValueError):
    """A setting, file or argument cannot be used. The message gives the cause and the remedy.

    It is the only kind of error that the command line shows without a traceback.
    """
