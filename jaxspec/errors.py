"""The errors that the command line reports in a line or two, without a traceback."""


class JaxspecError(Exception):
    """A failure that the user can cure. The message names the cause and the cure."""


class InputError(JaxspecError, ValueError):
    """A file, flag or setting that cannot be used."""


class DivergedError(JaxspecError, FloatingPointError):
    """A network produced a value that is not finite."""
