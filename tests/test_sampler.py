import subprocess
import sys
from collections import Counter

import optuna
import pytest
from optuna.testing import pytest_samplers
from optuna.trial import TrialState, create_trial
from scipy.stats import binomtest, chisquare

from photonas import PAPER_SPACE, Gene, GroupedGASampler, InputError, SearchSpace
from photonas.evolution.ranking import best_first

optuna.logging.set_verbosity(optuna.logging.WARNING)


class TestOptunasSuite(
    pytest_samplers.BasicSamplerTestCase,
    pytest_samplers.RelativeSamplerTestCase,
    pytest_samplers.MultiObjectiveSamplerTestCase,
):
    @pytest.fixture(params=[None, PAPER_SPACE], ids=["no space", "paper space"])
    def sampler(self, request):
        return lambda: GroupedGASampler(request.param, population=3, elites=1, seed=0)


def score(genome):
    """Highest where every gene has its last option."""
    return sum(PAPER_SPACE[name].options.index(value) for name, value in genome.items())


def objective(trial):
    return score(PAPER_SPACE.suggest(trial))


def run(trials, direction="maximize", function=objective, storage=None, **options):
    sampler = GroupedGASampler(PAPER_SPACE, **{"population": 10, "seed": 0} | options)
    study = optuna.create_study(sampler=sampler, direction=direction, storage=storage)
    study.optimize(function, n_trials=trials)
    return study


def genomes(study):
    return [trial.params for trial in study.trials]


def test_the_papers_space():
    assert (len(PAPER_SPACE), len(PAPER_SPACE.groups), PAPER_SPACE.size) == (19, 6, 37_158_912_000)


def test_a_space_is_narrowed_and_extended():
    space = PAPER_SPACE.with_options(lr=[0.1, 0.2], clf_activation="relu").with_genes(
        Gene("x", "new", [1])
    )
    assert (space["lr"].options, space["clf_activation"].options) == ((0.1, 0.2), ("relu",))
    assert (space.groups["new"], len(PAPER_SPACE["lr"].options)) == (["x"], 7)
    with pytest.raises(InputError, match=r"Did you mean 'clf_width'.*batch_size"):
        PAPER_SPACE.with_options(clf_widht=[8])
    with pytest.raises(InputError, match="no options"):
        PAPER_SPACE.with_options(lr=[])


@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
def test_it_climbs_in_either_direction(direction, sign):
    study = run(300, direction, lambda trial: sign * objective(trial))
    assert (
        sign * study.best_value
        >= score({n: gene.options[-1] for n, gene in PAPER_SPACE.items()}) - 5
    )


def test_it_optimises_numbers_without_a_space():
    def bowl(trial):
        x, n = trial.suggest_float("x", -10, 10), trial.suggest_int("n", 1, 1000, log=True)
        return (x - 3) ** 2 + (n - 20) ** 2 / 100

    study = optuna.create_study(sampler=GroupedGASampler(seed=0))
    study.optimize(bowl, n_trials=400)
    assert study.best_value < 0.05


def test_a_brood_climbs_faster_and_repeats():
    space = SearchSpace(Gene(f"x{n}", f"group {n // 2}", range(6)) for n in range(12))

    def values(seed, brood):
        sampler = GroupedGASampler(space, population=10, seed=seed, brood=brood)
        study = optuna.create_study(sampler=sampler, direction="maximize")
        study.optimize(lambda trial: sum(space.suggest(trial).values()), n_trials=50)
        return [trial.value for trial in study.trials]

    plain, screened = ([values(seed, brood) for seed in range(3)] for brood in (1, 16))
    assert sum(map(max, screened)) > sum(map(max, plain))
    assert values(0, 16) == screened[0]


def test_it_imports_no_torch():
    script = """
import sys, optuna, photonas
study = optuna.create_study(sampler=photonas.GroupedGASampler(photonas.PAPER_SPACE, population=2))
study.optimize(lambda trial: photonas.PAPER_SPACE.suggest(trial)["lr"], n_trials=5)
assert not {"torch", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


SPACE = SearchSpace(Gene(name, name[0], range(100)) for name in ("a1", "a2", "b1", "b2"))


def children(count, values=range(10, 60, 5), **options):
    """Second generations bred from ten parents. All of a parent's genes equal its fitness."""
    for seed in range(count // 10):
        sampler = GroupedGASampler(SPACE, population=10, elites=0, seed=seed, **options)
        study = optuna.create_study(sampler=sampler, direction="maximize")
        for value in values:
            params = dict.fromkeys(SPACE, value)
            study.add_trial(
                create_trial(params=params, distributions=SPACE.distributions, value=value)
            )
        yield from (study.ask(SPACE.distributions) for _ in range(10))


def test_tournaments_of_three():
    wins = Counter(child.user_attrs["parents"][0] for child in children(3000))
    assert wins[0] == wins[1] == 0
    expected = [3000 * weaker * (weaker - 1) / 2 / 120 for weaker in range(2, 10)]
    assert chisquare([wins[number] for number in range(2, 10)], expected).pvalue > 0.001


def test_crossover_takes_whole_groups_at_its_rate():
    bred = list(children(3000, mutation=0))
    assert all(c.params["a1"] == c.params["a2"] and c.params["b1"] == c.params["b2"] for c in bred)
    assert (
        binomtest(sum(len(c.user_attrs["parents"]) == 2 for c in bred), 3000, 0.75).pvalue > 0.001
    )
    crossed = [c for c in bred if len(set(c.user_attrs["parents"])) == 2]
    firsts = Counter(
        tuple(c.params[g] == 10 + 5 * c.user_attrs["parents"][0] for g in ("a1", "b1"))
        for c in crossed
    )
    assert len(firsts) == 4
    assert chisquare(list(firsts.values())).pvalue > 0.001


@pytest.mark.parametrize(("start", "down"), [(50, 0.05), (0, 0)])
def test_mutation_steps_or_jumps_at_its_rate(start, down):
    moves = Counter(
        value - start for c in children(2000, [start] * 10) for value in c.params.values()
    )
    jump = 0.1 / 100  # to any one option
    shares = {0: 0.85 - down + jump, 1: 0.05 + jump} | ({-1: down + jump} if down else {})
    observed = [moves[move] for move in shares]
    expected = [8000 * share for share in shares.values()]
    assert (
        chisquare([*observed, 8000 - sum(observed)], [*expected, 8000 - sum(expected)]).pvalue
        > 0.001
    )


def test_the_best_two_pass_on_unchanged():
    trials = run(50).trials
    for start in range(10, 50, 10):
        best = sorted(trials[start - 10 : start], key=lambda trial: -trial.value)[:2]
        assert [trial.params for trial in trials[start : start + 2]] == [
            trial.params for trial in best
        ]
    assert [(t.user_attrs["generation"], t.user_attrs["slot"]) for t in trials] == [
        divmod(n, 10) for n in range(50)
    ]


def test_a_resumed_a_copied_and_a_second_study_all_go_on_alike(tmp_path):
    expected, url = genomes(run(45)), f"sqlite:///{tmp_path}/studies.db"
    source = optuna.storages.InMemoryStorage()
    run(7, storage=source, seed=5)
    stopped = run(33, storage=source)
    optuna.copy_study(from_study_name=stopped.study_name, from_storage=source, to_storage=url)
    for storage in (source, url):
        sampler = GroupedGASampler(PAPER_SPACE, population=10, seed=0)
        resumed = optuna.load_study(study_name=stopped.study_name, storage=storage, sampler=sampler)
        resumed.optimize(objective, n_trials=12)
        assert genomes(resumed) == expected


@pytest.mark.filterwarnings("ignore")
def test_a_trial_without_a_value_is_never_a_parent():
    def flaky(trial):
        value = objective(trial)
        if trial.number % 3 == 0 or 20 <= trial.number < 30:
            return float("nan")
        if trial.number % 3 == 1:
            raise optuna.TrialPruned
        return value

    trials = run(60, function=flaky).trials
    assert all(trial.user_attrs["parents"] for trial in trials[10:])
    parents = {number for trial in trials[10:] for number in trial.user_attrs["parents"]}
    assert {trials[number].state for number in parents} == {TrialState.COMPLETE}


def test_known_genomes_seed_the_first_generation():
    known = genomes(run(1, seed=9))[0]
    first, second = genomes(run(2, initial=[known, {"lr": 0.01}]))
    assert (first, second["lr"]) == (known, 0.01)
    with pytest.raises(InputError, match="option of lr"):
        GroupedGASampler(PAPER_SPACE, initial=[{"lr": 7}])


def test_ranking_goes_by_constraints_then_rung_then_value():
    trials = [
        create_trial(value=9, constraints={"time": 1}),
        create_trial(state=TrialState.PRUNED, value=8, intermediate_values={1: 8}),
        create_trial(state=TrialState.PRUNED, value=7, intermediate_values={1: 0, 2: 7}),
        create_trial(value=1),
        create_trial(value=2),
    ]
    assert [t.value for t in best_first(trials, [optuna.study.StudyDirection.MAXIMIZE])] == [
        2,
        1,
        7,
        8,
        9,
    ]


def test_several_objectives_rank_by_non_domination_then_by_room():
    points = [[5, 5], [1, 1], [2, 2], [9, 9], [2, 7], [2.1, 2.1], [1, 8]]
    directions = [optuna.study.StudyDirection.MAXIMIZE, optuna.study.StudyDirection.MINIMIZE]
    ranked = best_first([create_trial(values=point) for point in points], directions)
    assert [t.values for t in ranked] == [
        [1, 1],
        [9, 9],
        [5, 5],
        [2.1, 2.1],
        [2, 2],
        [2, 7],
        [1, 8],
    ]
