"""Every error that cubelink raises on purpose."""


class CubelinkError(Exception):
    """The base of all of them. Its message is written for the user."""


class OptionError(CubelinkError, ValueError):
    """The options are out of range, or contradict each other."""


class InputError(CubelinkError, ValueError):
    """A cube or a file cannot be read, or cannot be coded as asked."""


class OutputError(CubelinkError):
    """An output cannot be written, or would replace a file."""


class ModelError(CubelinkError):
    """A model is unknown or malformed."""


class StreamError(CubelinkError):
    """A stream is malformed, or of a version that this release does not know."""


class IncompleteError(StreamError):
    """Packets of a stream are missing or damaged. The others can be decoded with `partial=True`."""


class LinkError(CubelinkError):
    """The downlink cannot be set up or go on."""


def check_stream(condition: object, fault: str) -> None:
    if not condition:
        raise StreamError(f"the stream is malformed: {fault}")
