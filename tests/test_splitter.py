"""The splitter alone: what may cross a split, and what it gives for independent rows."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

from photonas import InputError
from photonas.data.splitter import Splitter


def assert_nothing_crosses(splitter, train, held):
    assert len(train) and len(held)
    assert len({*train, *held}) == len(train) + len(held)
    if splitter.groups is not None:
        assert not set(splitter.groups[train]) & set(splitter.groups[held])
    if splitter.time is not None:
        assert splitter.time[train].max() < splitter.time[held].min()


@given(st.integers(0, 2**32 - 1), st.booleans(), st.booleans(), st.integers(12, 150))
@settings(max_examples=150, derandomize=True, deadline=None)
def test_no_group_or_later_row_crosses_any_split(seed, grouped, timed, kinds):
    rng = np.random.default_rng(seed)
    groups, time = rng.integers(0, kinds, (2, 300))
    whole = Splitter(rng.integers(0, 3, 300), groups if grouped else None, time if timed else None)
    train, test = whole.hold_out(rng.uniform(0.1, 0.4), seed)
    assert_nothing_crosses(whole, train, test)

    splitter = pickle.loads(pickle.dumps(whole[train]))
    fit, held = splitter.validation(40, 25, seed)
    assert_nothing_crosses(splitter, fit, held)
    assert len(fit) <= 40 and len(held) <= 25
    folds = splitter.folds(5, (seed, 1))
    for fold in folds:
        assert_nothing_crosses(splitter, *fold)
    every = np.concatenate([held for _, held in folds])
    assert len(set(every)) == len(every)
    if timed:
        starts = [splitter.time[held].min() for _, held in folds]
        assert starts == sorted(starts, reverse=True)
    else:
        assert (len(folds), len(every)) == (5, len(splitter))


def test_independent_rows_are_split_as_the_paper_preset_needs():
    y = np.arange(12) % 3
    splitter, order = Splitter(y), [6, 4, 8, 0, 10, 2, 3, 1, 5, 9, 7, 11]
    expected = train_test_split(np.arange(12), test_size=3, stratify=y, random_state=7)
    assert [rows.tolist() for rows in splitter.hold_out(0.2, 7)] == [e.tolist() for e in expected]
    assert [rows.tolist() for rows in splitter.validation(6, 4, 7)] == [order[:6], order[6:10]]
    folds = [(train.tolist(), held.tolist()) for train, held in splitter.folds(5, 7)]
    assert folds[0] == (order[:10], order[10:])
    assert folds[4] == (order[3:], order[:3])


@pytest.mark.parametrize("seed", range(5))
def test_groups_keep_a_rare_class_in_every_fold_and_every_start(seed):
    groups = np.repeat(np.arange(100), 6)
    strata = (groups < 10).astype(int)
    for train, held in Splitter(strata, groups).folds(5, seed):
        assert (len(held), strata[held].sum()) == (120, 12)
        assert 4 <= strata[train[:50]].sum() <= 6


def test_few_groups_give_fewer_folds_or_an_error():
    groups = np.repeat([0, 1, 2], [100, 2, 2])
    folds = Splitter(np.arange(104) % 2, groups).folds(5, 0)
    assert sorted(len(held) for _, held in folds) == [2, 2, 100]
    with pytest.raises(InputError, match="Too few groups"):
        Splitter(np.arange(104) % 2, 0 * groups).folds(5, 0)


def test_groups_that_follow_each_other_lose_no_row_to_time():
    rows = np.arange(200)
    train, held = Splitter(rows % 2, rows // 4, rows).hold_out(0.2, 0)
    assert (train.tolist(), held.tolist()) == (list(range(160)), list(range(160, 200)))
