"""The race among finalists, on scores that are made up so that the right choice is known."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_moons

import photonas
from photonas.families.job import Outcome
from photonas.searching import finalists
from photonas.searching.finalists import Race, standard_error
from photonas.searching.objective import session_in_memory
from photonas.settings import Settings

MOONS = photonas.Dataset(*make_moons(100, random_state=0))


@pytest.fixture(scope="module")
def session():
    return session_in_memory(Settings.parse({"data": MOONS}))


def race(session, skills, starts=(0,), photons=(), seed=0, longer=0.0, shorter=-0.1):
    """Finalist n scores its skill, plus noise of 0.01. A skill of None fails."""
    rng, first = np.random.default_rng(seed), session.setup.plan.finalist_epochs[0]

    def outcome(job):
        skill = skills[job.candidate.genome["dense_width"] - 1]
        if skill is None:
            return Outcome(error="failed")
        fitness = skill + longer * (job.epochs > first) + shorter * (job.epochs < first)
        fitness += 0.01 * rng.standard_normal()
        return Outcome(curve=[fitness], validation_loss=[0.0])

    start, counts = session.setup.plan.initial[0], photons or [2] * len(skills)
    trials = [
        SimpleNamespace(number=n, params=start | {"dense_width": n + 1, "photons": count})
        for n, count in enumerate(counts)
    ]
    dispatcher = SimpleNamespace(run=lambda jobs, *_, **__: [outcome(job) for job in jobs])
    return Race(replace(session, dispatcher=dispatcher), trials, starts, None).run()


def wins(session, trial, *arguments, **options):
    seeds = range(40)
    return np.mean([race(session, *arguments, seed=n, **options)[0].trial == trial for n in seeds])


def test_the_standard_error_of_two_is_the_paired_one():
    merits = np.random.default_rng(0).normal(size=(2, 7))
    assert standard_error(merits) == pytest.approx(stats.sem(merits[0] - merits[1]))


def test_a_newcomer_wins_on_evidence_and_seldom_by_luck(session):
    assert wins(session, 1, [0.8, 0.8]) < 0.35
    assert wins(session, 1, [0.8, 0.83]) == 1


def test_of_equals_the_fastest_on_the_device_wins(session):
    assert wins(session, 1, [0.8, 0.8], photons=[3, 2]) > 0.5
    assert wins(session, 0, [0.85, 0.8], photons=[3, 2]) == 1


def test_a_slow_circuit_needs_a_clearer_lead(session, monkeypatch):
    slow = wins(session, 0, [0.805, 0.8], photons=[3, 2])
    monkeypatch.setattr(finalists, "QUICK_MS", np.inf)
    assert slow < wins(session, 0, [0.805, 0.8], photons=[3, 2])


def test_close_rivals_get_more_folds_than_those_far_behind(session):
    folds = {each.trial: each.folds for each in race(session, [0.8, 0.8, 0.6, 0.5])[::-1]}
    assert min(folds[0], folds[1]) >= 5 and folds[2] == folds[3] == 2


@pytest.mark.parametrize(("longer", "factor"), [(0.1, 3), (-0.1, 1)])
def test_a_longer_training_must_pay(session, longer, factor):
    assert race(session, [0.8], longer=longer)[0].epochs == factor * session.setup.plan.final_epochs


def test_a_shorter_training_that_is_better_wins_and_spares_the_longer_ones(session):
    usual = session.setup.plan.final_epochs
    assert [each.epochs for each in race(session, [0.8], shorter=0.1)] == [usual // 3, usual]


@pytest.mark.parametrize(
    ("rows", "options", "starts"), [(100, {}, 12), (5000, {}, 4), (100, {"generations": 1}, 4)]
)
def test_on_few_rows_all_the_starts_race(rows, options, starts):
    data = photonas.Dataset(*make_moons(rows, random_state=0))
    plan = session_in_memory(Settings.parse({"data": data} | options)).setup.plan
    assert plan.finalist_starts == starts


def test_a_finalist_that_fails_is_left_out(session):
    assert {each.trial for each in race(session, [None, 0.5])} == {1}
    assert race(session, [None, None]) == []
