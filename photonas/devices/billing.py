"""How circuits are packed into jobs, and what a provider asks for those."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from photonas.progress import duration
from photonas.qpu import rounded_up
from photonas.wording import counted

FILL = 0.9
"""The share of a job's time limit that is planned for. The pace varies from job to job."""


@dataclass(frozen=True)
class Tariff:
    """Each figure is a price, in `unit`: "euros" or "credits".

    Attributes:
        source: Completes "The prices are ...".
        largest_shot: For each shot that a job's largest iteration allows.
        circuit, shot: For each iteration, and each shot that it allows.
        hour: For the time that a session is open.
    """

    unit: str
    source: str
    job: float = 0.0
    largest_shot: float = 0.0
    circuit: float = 0.0
    shot: float = 0.0
    hour: float = 0.0

    def of_job(self, shots: Sequence[float]) -> float:
        """`shots` has what each iteration allows."""
        iterations = self.circuit * len(shots) + self.shot * sum(shots)
        return self.job + self.largest_shot * max(shots) + iterations

    def of_session(self, seconds: float) -> float:
        return self.hour * math.ceil(seconds / 60) / 60


QUANDELA = Tariff(
    "credits", "those that one user of Quandela's free offer has logged", job=1, largest_shot=1e-6
)


def in_words(amount: float, unit: str) -> str:
    number = f"{rounded_up(amount):,.2f}"
    return f"€{number}" if unit == "euros" else f"{number} {unit}"


@dataclass(frozen=True)
class Quote:
    """What is still to be sent.

    Attributes:
        events: Post-selected ones, for each circuit.
        seconds: The estimated wait, without the queue.
        cloud_shots, amount: Upper limits, if no job is cut.
        unit: Of `amount` and of `spend`: "credits" or "euros", whichever the provider bills.
        prices: Where they are from.
        stored: Earlier jobs cover all the samples.
    """

    samples: int
    events: int
    processor: str
    circuits: int = 0
    jobs: int = 0
    seconds: float = 0.0
    cloud_shots: int = 0
    amount: float = 0.0
    unit: str = "euros"
    prices: str = ""
    stored: bool = False

    @property
    def price(self) -> str:
        """`amount`, as `--spend` takes it."""
        return f"{rounded_up(self.amount):.2f}"

    def __str__(self) -> str:
        opening = (
            f"{counted(self.samples, 'sample')} on {self.processor}, with {self.events:,} "
            "post-selected events a circuit"
        )
        if not self.circuits:
            earlier = (
                " Earlier jobs have measured them, and their counts are used."
                if self.stored
                else ""
            )
            return f"{opening}. There is nothing to send or to pay.{earlier}"
        return (
            f"{opening}: {counted(self.circuits, 'new circuit')} in {counted(self.jobs, 'job')}. "
            f"That takes about {duration(self.seconds)} without the queue, at most "
            f"{self.cloud_shots:,} cloud shots, and at most {in_words(self.amount, self.unit)}. "
            f"The prices are {self.prices}."
        )
