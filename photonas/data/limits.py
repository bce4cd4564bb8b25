"""The most data that a run takes. Training holds it all in memory; prediction streams tables."""

from photonas.errors import InputError

ROWS = 10_000_000
COLUMNS = 20_000
NUMBERS = 500_000_000
CLASSES = 1000
IMAGE_FILES = 200_000
IMAGE_SIDE = 512
FILE_BYTES = 4_000_000_000


def check(name: str, count: int, limit: int, things: str) -> None:
    if count > limit:
        raise InputError(f"{name} has {count:,} {things} or more, and the limit is {limit:,}.")
