"""The errors that users see as one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class PhotonasError(Exception):
    """The work cannot go on, for a reason that the message gives. Exit status 1."""


class InputError(PhotonasError, ValueError):
    """The user's input is wrong. Exit status 2."""


def unknown(kind: str, name: object, valid: Iterable[object]) -> InputError:
    """The error for a misspelt name: the nearest match, then every valid name."""
    names = [str(each) for each in valid]
    close = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Valid names: {', '.join(names)}.")
