"""The errors that users see as one message, without a traceback."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


def without_passwords(text: str) -> str:
    """A database's URL can turn up in any message, if it was typed in the wrong place."""
    text = re.sub(r"(:/+[^\s:/]*:)\S*@", r"\1***@", text)
    return re.sub(r"(?i)([?&]\w*(password|pwd)=)[^\s&]*", r"\1***", text)


class PhotonasError(Exception):
    """The work cannot go on, for a reason that the message gives. Exit status 1."""

    def __init__(self, message: str) -> None:
        super().__init__(without_passwords(message))


class InputError(PhotonasError, ValueError):
    """The user's input is wrong. Exit status 2."""


class Mismatch(InputError):
    """A genome's genes are each valid, and do not go together. A search rejects that genome."""


def not_a_tensor(value: object) -> InputError:
    kind = f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
    return InputError(
        f"The input is a {kind}, and a torch module takes a tensor. Convert it with "
        "torch.as_tensor(x, dtype=torch.float32)."
    )


def unknown(kind: str, name: object, valid: Iterable[object]) -> InputError:
    """The error for a misspelt name: the nearest match, then every valid name."""
    names = [str(each) for each in valid]
    close = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Valid names: {', '.join(names)}.")


def missing_extra(feature: str, extra: str) -> InputError:
    return InputError(
        f"{feature} needs the extra {extra!r}. In photonas's folder, run: pip install '.[{extra}]'"
    )
