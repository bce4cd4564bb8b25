"""Settings go to a platform as the iterations of jobs, each job after the one before has ended."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import perceval as pcvl

from photonas.devices import calls
from photonas.devices.billing import FILL, Quote, Tariff, in_words
from photonas.devices.experiments import ENOUGH, Counts, Experiment, Setting, as_counts, events_in
from photonas.devices.jobs import Job, Jobs
from photonas.devices.providers import Platform
from photonas.errors import InputError, PhotonasError
from photonas.progress import duration
from photonas.wording import counted

POLLS = (0.25, 0.5, 1, 2, 4)
"""The seconds between looks at a job. The last is repeated."""
QUEUE_SECONDS = 6 * 3600
"""A session that is not paid by the hour may last so much longer than its jobs."""
KEPT = "What was paid for is kept: repeat the command to go on."


@dataclass(frozen=True)
class Pace:
    """`setting_seconds` is a setting's time without its detection, which goes by `clock_hz`."""

    job_seconds: float
    setting_seconds: float
    clock_hz: float

    def seconds(self, setting: Setting) -> float:
        return self.setting_seconds + setting.pulses / self.clock_hz


class Cloud:
    def __init__(
        self, platform: Platform, experiment: Experiment, jobs: Jobs, tariff: Tariff, pace: Pace
    ) -> None:
        self._platform, self._experiment, self._jobs = platform, experiment, jobs
        self._tariff, self._pace = tariff, pace
        self._most_circuits: float = platform.most_circuits or math.inf

    def counts(self, setting: Setting) -> Counts:
        """Empty if it was not measured, or gave no event."""
        return self._jobs.counts.get(self._key(setting), [])

    def quote(self, nothing: Quote, settings: Iterable[Setting]) -> Quote:
        """Jobs that have ended are fetched first. Those that still run count as paid."""
        wanted = {self._key(each): each for each in settings}
        with self._jobs.lock():
            for job in self._jobs.load(wanted):
                if (status := self._status(job)).completed:
                    self._collect(job, status)
                else:
                    wanted = {key: wanted[key] for key in wanted if key not in job.circuits}
        if not (missing := self._missing(wanted)):
            return replace(nothing, unit=self._tariff.unit, stored=bool(nothing.samples))
        self._check(missing)
        jobs = list(self._packed(missing))
        return replace(
            nothing,
            circuits=len(missing),
            jobs=len(jobs),
            seconds=sum(map(self._pace.seconds, missing)),
            cloud_shots=sum(each.most_shots for each in missing),
            amount=self._price(jobs),
            unit=self._tariff.unit,
            prices=self._tariff.source,
        )

    def measure(
        self, settings: Iterable[Setting], pay: Callable[[float], bool], update: Callable[..., None]
    ) -> None:
        """`pay(amount)` takes that from the user's consent, or says that it is not there."""
        wanted = {self._key(each): each for each in settings}
        with self._jobs.lock():
            for job in self._jobs.load(wanted):
                self._collect(job, self._wait(job))
            if not (missing := self._missing(wanted)):
                return
            self._check(missing)
            queue, seconds = deque(missing), self._session_seconds(list(self._packed(missing)))
            if not pay(self._tariff.of_session(seconds)):
                raise self._unpaid(queue)
            with self._platform.session(seconds):
                while queue:
                    batch = next(self._packed(queue))
                    if not pay(self._job_price(batch)):
                        raise self._unpaid(queue)
                    for _ in batch:
                        queue.popleft()
                    queue.extendleft(reversed(self._run(batch)))
                    update(1 - len(queue) / len(missing))

    def _key(self, setting: Setting) -> str:
        return self._jobs.key(setting.sample)

    def _missing(self, wanted: dict[str, Setting]) -> list[Setting]:
        """Like with like, since Quandela's cloud bills a job by its largest iteration."""
        missing = (each for key, each in wanted.items() if key not in self._jobs.counts)
        return sorted(missing, key=lambda each: -each.most_shots)

    def _check(self, settings: list[Setting]) -> None:
        self._platform.check_available()
        limit, longest = self._pace.job_seconds, max(map(self._pace.seconds, settings))
        if longest > limit:
            raise InputError(
                f"A sample's circuit would take {duration(longest)} on {self._platform.name}, "
                f"and a job is cut at {limit:g} s. Nothing was sent. Use fewer --shots, or a model "
                "with fewer photons. If your offer allows longer jobs, give its 'job_seconds' in "
                "a profile."
            )

    def _packed(self, settings: Iterable[Setting]) -> Iterator[list[Setting]]:
        batch: list[Setting] = []
        room = FILL * self._pace.job_seconds
        for setting in settings:
            seconds = self._pace.seconds(setting)
            if batch and (seconds > room or len(batch) >= self._most_circuits):
                yield batch
                batch, room = [], FILL * self._pace.job_seconds
            batch.append(setting)
            room -= seconds
        yield batch

    def _job_price(self, batch: list[Setting]) -> float:
        return self._tariff.of_job([each.most_shots for each in batch])

    def _price(self, jobs: list[list[Setting]]) -> float:
        session = self._tariff.of_session(self._session_seconds(jobs))
        return session + sum(map(self._job_price, jobs))

    def _session_seconds(self, jobs: list[list[Setting]]) -> int:
        """Every job at its limit, and the time of one more for the session to start."""
        seconds = math.ceil((len(jobs) + 1) * self._pace.job_seconds)
        return seconds if self._tariff.hour else seconds + QUEUE_SECONDS

    def _unpaid(self, left: deque[Setting]) -> PhotonasError:
        price = in_words(self._price(list(self._packed(left))), self._tariff.unit)
        return PhotonasError(
            f"Jobs ended early, and what is left of the consent does not cover the last "
            f"{counted(len(left), 'circuit')}, at up to {price}. {KEPT}"
        )

    def _run(self, batch: list[Setting]) -> list[Setting]:
        """One job. Return the settings that its time limit left undone."""
        job = self._send(batch)
        status = self._wait(job)
        done = self._collect(job, status)
        if done == len(batch):
            return []
        if not (done and (status.success or status.duration >= FILL * self._pace.job_seconds)):
            ending = "was cancelled" if status.canceled else "ended"
            what = f"The job {job.id} {ending} after {done} of its {counted(len(batch), 'circuit')}"
            with self._platform.explained(what, advice=KEPT):
                raise RuntimeError(status.stop_message or "the platform gave no reason")
        if self._tariff.circuit:  # one that is cut off may be billed, and more jobs cost nothing
            self._most_circuits = done
        return batch[done:]

    @cached_property
    def _for_perceval(self) -> pcvl.Experiment:
        return self._experiment.for_perceval()

    def _send(self, batch: list[Setting]) -> Job:
        computer, circuits = self._platform.computer, {self._key(s): s.events for s in batch}

        def send_and_record() -> Job:
            # Not `execute_async`: that hides the job's id, and cannot go on in another process.
            job_id = self._platform.layer.send(computer.prepare_payload(iterations))
            return self._jobs.add(job_id, circuits)

        advice = f"If it arrived all the same, it may be billed. {KEPT}"
        with self._platform.explained("A job could not be sent", advice=advice):
            computation = pcvl.Computation(computer.get_command("sample_count"), self._for_perceval)
            computation.job_name = "photonas"
            computation.add_params(
                max_samples=max(circuits.values()), max_shots=max(s.most_shots for s in batch)
            )
            iterations = pcvl.ComputationIterator(computation)
            for each in batch:
                values = self._experiment.template.values(each.phases)
                iterations.add_iteration(
                    circuit_params=values, max_samples=each.events, max_shots=each.most_shots
                )
            return calls.patiently(send_and_record, repeatable=False)

    def _status(self, job: Job) -> Any:
        def ask() -> Any:
            status = self._platform.layer.get_job_status(job.id)
            if status is None or status.unknown:  # None is Perceval's answer to a rate limit
                raise ConnectionError("the platform does not say what state it is in")
            return status

        with self._fetching(job):
            return calls.patiently(ask)

    def _wait(self, job: Job) -> Any:
        pauses = chain(POLLS, repeat(POLLS[-1]))
        while not (status := self._status(job)).completed:
            calls.sleep(next(pauses))
        return status

    def _collect(self, job: Job, status: Any) -> int:
        """Record what a job that has ended finished. Return how many iterations those are."""
        with self._fetching(job):
            found = self._results(job, status)
        # An iteration that another followed ran to its end, however few its events.
        whole = status.success and len(found) == len(job.circuits)
        if found and not whole:
            asked = list(job.circuits.values())[len(found) - 1]
            found = found if events_in(found[-1]) >= ENOUGH * asked else found[:-1]
        pairs = zip(job.circuits, found, strict=False)
        self._jobs.finish(job, {key: counts for key, counts in pairs if counts})
        return len(found)

    def _results(self, job: Job, status: Any) -> list[Counts]:
        """Up to the last iteration that was begun."""
        try:
            results = calls.patiently(lambda: self._platform.layer.get_results(job.id))
            entries = results.get("results_list", [results])  # format 1 sent no iterations
            found = [each and each.get("results") for each in entries]
        except Exception as error:
            # A failed job may have no results. One that cannot be reached may well have some.
            absent = not isinstance(error, OSError) or calls.status_codes(error) & {400, 404}
            if not (status.failed and absent):
                raise
            return []
        counts = [as_counts(each) if isinstance(each, pcvl.BSCount) else None for each in found]
        while counts and (counts[-1] is None or (status.failed and not counts[-1])):
            counts.pop()
        if status.success and not counts:
            raise ValueError("it has ended well, and its result holds no counts")
        return [each or [] for each in counts]

    def _fetching(self, job: Job) -> Any:
        advice = f"{KEPT} To give that job up, delete {job.path}."
        what = f"The result of job {job.id} could not be fetched"
        return self._platform.explained(what, advice=advice)
