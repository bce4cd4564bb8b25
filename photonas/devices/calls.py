"""Calls to a provider, which may be slow, refuse for a while, or quote the token in an error."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from threading import Thread
from time import sleep

from photonas.errors import PhotonasError

PAUSES = (0.25, 0.5, 1, 2, 4, 8, 15, 30)
"""The seconds between the tries of a call."""
ANSWER_SECONDS = 120
"""Perceval's client for Scaleway would wait for ever."""
UNAUTHORISED, TOO_MANY_REQUESTS = 401, 429


def patiently[T](
    call: Callable[[], T], *, repeatable: bool = True, pauses: Sequence[float] = PAUSES
) -> T:
    """A call that is not `repeatable` is tried again only if the provider turned it away."""
    for pause in pauses:
        try:
            return _uninterrupted(call)
        except Exception as error:
            codes = status_codes(error)
            broken = isinstance(error, OSError) and all(code >= 500 for code in codes)
            if not (TOO_MANY_REQUESTS in codes or (broken and repeatable)):
                raise
        sleep(pause)
    return _uninterrupted(call)


def _uninterrupted[T](call: Callable[[], T]) -> T:
    """In a thread, so that Ctrl-C cannot come between paying for a job and recording its id."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    try:
        Thread(target=run, daemon=True).start()
        answered = wait([future], ANSWER_SECONDS).done
    except KeyboardInterrupt:
        wait([future], ANSWER_SECONDS)
        raise
    if not answered:
        raise TimeoutError(f"no answer came in {ANSWER_SECONDS} s")
    return future.result()


def status_codes(error: BaseException | None) -> set[int]:
    """The HTTP statuses behind an error. Perceval's clients wrap some, and spell out others."""
    codes = set()
    while error is not None:
        if (response := getattr(error, "response", None)) is not None:
            codes.add(response.status_code)
        codes |= set(map(int, re.findall(r"answered with status code (\d+)", str(error))))
        error = error.__context__
    return codes


@contextmanager
def explained(
    what: str, token: str, advice: str = "", kind: type[PhotonasError] = PhotonasError
) -> Iterator[None]:
    """One message without the token. Perceval's clients raise all kinds of error, bare ones too."""
    try:
        yield
    except Exception as error:
        cause = str(error) or type(error).__name__
        for secret in token.split():
            cause = cause.replace(secret, "[token]")
        if UNAUTHORISED in status_codes(error):
            advice = f"The provider refused the token. {advice}"
        raise kind(f"{what}: {cause.rstrip('.')}. {advice}".strip()) from None
