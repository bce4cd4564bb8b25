"""Groups, copies and time, as they are inferred from users' data."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, SHARED_DATA, needs_shared_data
from reading import REGISTRY, features, noise, read, save
from test_stored_runs import flowers

from photonas import Dataset, InputError
from photonas.data.options import DataOptions
from photonas.data.preprocess import Preprocessor
from photonas.splits import read_format_1_splits

PATIENT = np.repeat(np.arange(50), 8)
DAYS = pd.date_range("2022-01-01", periods=400)


def visits(**leading):
    """Eight rows for each patient, which are much alike."""
    frame, own = noise(**leading), noise(50, seed=1).iloc[PATIENT].reset_index(drop=True)
    for name in ("x0", "x1", "x2", "x3"):
        frame[name] = (own[name] + frame[name] / 5).round(3)
    return frame.assign(status=own.status)


def crosses(splits, values):
    values = np.asarray(values)
    return bool(set(values[splits.test_rows]) & set(np.delete(values, splits.test_rows)))


def coded(form, numbers=PATIENT):
    return [form.format(number) for number in numbers]


@pytest.mark.parametrize(
    "name", ["patient_id", "subject", "subject#", "Participant", "PatientID", "id", "batch_id"]
)
@pytest.mark.parametrize("values", [PATIENT, coded("P{:03}")], ids=["numbers", "codes"])
def test_a_repeating_identifier_is_the_group_by_its_name(name, values):
    frame = noise(**{name: values}).sample(frac=1, random_state=0)
    splits = read(frame, 0.2)
    assert not crosses(splits, frame[name]) and name not in features(splits)
    assert (len(splits.y_test), splits.test_blocks.max()) == (80, 9)
    assert (
        f"50 groups in column {name!r} stays on one side (inferred; --groups" in splits.describe()
    )


@pytest.mark.parametrize(
    "values",
    [
        coded("K{}"),
        np.random.default_rng(0).choice(10**6, 50)[PATIENT],
        [f"phon_R01_S{p:02}_{i % 8 + 1}" for i, p in enumerate(PATIENT)],
        [f"K{p}-take{i % 8}.wav" for i, p in enumerate(PATIENT)],
        [f"data/s{p}/rec_{i}.wav" for i, p in enumerate(PATIENT)],
        [f"data\\{p % 2}\\K{p}_{i}.wav" for i, p in enumerate(PATIENT)],
    ],
    ids=["codes", "numbers", "stems", "files", "folders", "stems in few folders"],
)
def test_a_group_is_known_by_its_behaviour(values):
    frame = visits(name=values).sample(frac=1, random_state=0)
    splits = read(frame, 0.2)
    assert not crosses(splits, PATIENT[frame.index]) and "name" not in features(splits)


def test_ordinary_categories_and_counts_stay_features():
    rng = np.random.default_rng(3)
    town, age = rng.integers(0, 50, (2, 400))
    frame = noise(
        town=coded("town {}", town),
        latitude=np.sin(town),
        longitude=np.cos(town),
        subject=rng.choice(["physics", "music", "law"], 400),
        patient=rng.choice(["yes", "no"], 400),
        age=age,
    )
    frame[["x0", "x1", "x2", "x3"]] += age[:, None]
    splits = read(frame, 0.2)
    assert splits.splitter.independent and list(features(splits)) == list(frame)[:-1]


def test_the_options_overrule_the_groups():
    frame = visits(patient_id=PATIENT, site=PATIENT // 5)
    assert crosses(read(frame, 0.2, groups="none"), PATIENT)
    by_site = read(frame, 0.2, groups="site")
    assert not crosses(by_site, frame.site) and "site" not in features(by_site)
    kept = read(frame, 0.2, keep=["patient_id"])
    assert not crosses(kept, PATIENT) and "patient_id" in features(kept)
    assert not crosses(read(frame, 0.2, drop=["patient_id"]), PATIENT)
    assert len({read(frame, 0.2, split_seed=seed).fingerprint for seed in (0, 1, 1)}) == 2
    with pytest.raises(InputError, match=r"--groups takes .* Did you mean 'site'"):
        read(frame, groups="sight")


def test_groups_are_given_with_a_dataset():
    X = np.random.default_rng(0).random((400, 4, 4))
    assert not crosses(read(Dataset(X, PATIENT % 2, groups=coded("P{}")), 0.2), PATIENT)
    with pytest.raises(InputError, match="one group for each"):
        read(Dataset(X, PATIENT % 2, groups=PATIENT[1:]))
    assert (
        len({read(Dataset(X, PATIENT % 2, groups=PATIENT // n)).fingerprint for n in (1, 2)}) == 2
    )


@pytest.mark.parametrize("role", ["groups", "time"])
@pytest.mark.parametrize("count", [1, 2])
def test_too_few_groups_or_times_are_named(role, count):
    with pytest.raises(InputError, match=f"has {count} .* too few .* --{role} none"):
        read(noise(site=np.arange(400) % count), 0.2, **{role: "site"})


ORIGINAL = np.random.default_rng(0).permutation(np.repeat(np.arange(100), 4))


def copied(form):
    rng, frame = np.random.default_rng(0), noise(100).iloc[ORIGINAL]
    return {
        "table": frame,
        "with ids": frame.assign(id=np.arange(400))[["id", *frame]],
        "array": Dataset(frame.to_numpy()[:, :4].astype(float), frame.status),
        "answers": Dataset(rng.integers(0, 2, (100, 14))[ORIGINAL], frame.status),
        "images": Dataset(rng.random((100, 6, 6))[ORIGINAL], frame.status),
    }[form]


@pytest.mark.parametrize("form", ["table", "with ids", "array", "answers", "images"])
def test_copies_stay_on_one_side(form):
    splits = read(copied(form), 0.2)
    assert not crosses(splits, ORIGINAL)
    assert "are copies of others" in splits.describe()
    X = np.asarray(splits.X)
    for train, held in [*splits.splitter.folds(5, 0), splits.splitter.validation(200, 80, 0)]:
        assert not {row.tobytes() for row in X[train]} & {row.tobytes() for row in X[held]}


def test_a_few_rows_that_were_copied_often_are_copies():
    original = np.append(np.arange(200), np.repeat(np.arange(5), 40))
    assert not crosses(read(noise(200).iloc[original], 0.2), original)


def test_rows_that_are_equal_by_chance_are_ordinary():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 600)
    related = (rng.random((600, 6)) < 0.15) ^ y[:, None].astype(bool)
    one_hot = np.hstack([np.eye(4)[rng.integers(0, 4, 600)] for _ in range(3)])
    idle = rng.normal(size=(600, 30)) * (rng.random((600, 1)) < 0.7) * (rng.random((600, 30)) < 0.6)
    for X in (rng.integers(0, 2, (600, 3)), related, one_hot, idle):
        assert read(Dataset(X, y), 0.2).splitter.independent


def test_a_test_set_that_copies_the_training_data_is_refused(tmp_path):
    frame = noise()
    train, shuffled = save(tmp_path / "train.csv", frame), frame.sample(frac=1, random_state=0)
    shuffled[frame.columns[::-1]].to_parquet(tmp_path / "test.parquet")
    narrow = Dataset(shuffled.iloc[:, :4].to_numpy(np.float32), shuffled.status)
    for test in (save(tmp_path / "test.csv", frame), tmp_path / "test.parquet", narrow, frame[:80]):
        with pytest.raises(InputError, match="is a copy of the training data"):
            read(train, test=test)
    partly = read(train, test=pd.concat([frame[:30], noise(70, seed=1)]))
    assert "30 of its 100 samples are copies" in partly.describe()
    assert "overlaps" not in read(train, test=noise(seed=1)).describe()


def test_a_coarse_test_set_is_refused_only_as_a_whole_copy():
    X, y = np.random.default_rng(0).integers(0, 2, (400, 3)), np.arange(400) % 2
    assert "overlaps" not in read(Dataset(X[:300], y[:300], X[300:], y[300:])).describe()
    with pytest.raises(InputError, match="is a copy"):
        read(Dataset(X, y), test=Dataset(X[::-1], y[::-1]))


def test_groups_and_times_that_a_test_set_shares_are_counted():
    frame = visits(patient_id=PATIENT, day=DAYS)
    splits = read(
        frame.drop(index=range(316, 400)).drop(index=3), test=frame.loc[[3, *range(316, 400)]]
    )
    assert "shares 2 of its groups (5 rows)" in splits.describe()
    assert "1 of its 85 rows are not" in splits.describe()


@pytest.mark.parametrize("order", ["as it is", "reversed", "shuffled"])
@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("day", DAYS),
        ("seen", DAYS.strftime("%d/%m/%Y")),
        ("timestamp", 1.7e9 + np.arange(400) ** 2),
        ("MJD", 59000 + np.arange(400) / 3),
        ("date", DAYS.strftime("%a %b %d %H:%M:%S %Y")),
        ("date", DAYS.strftime("%a, %d %b %Y %H:%M:%S")),
        ("date", DAYS.strftime("%Y%m%d_%H%M%S")),
        ("saved", DAYS.strftime("%Y-%m-%d_%H-%M-%S")),
    ],
)
def test_the_latest_rows_are_the_test(tmp_path, order, name, times):
    frame = noise(date_of_birth=DAYS[::-1] - pd.Timedelta(days=9000), **{name: times})
    orders = {
        "as it is": frame,
        "reversed": frame[::-1],
        "shuffled": frame.sample(400, random_state=0),
    }
    splits = read(save(tmp_path / "a.csv", orders[order]), 0.2)
    assert sorted(orders[order].index[splits.test_rows]) == list(range(320, 400))
    assert name not in features(splits) and features(splits)["date_of_birth"] == "date"
    assert np.bincount(splits.test_blocks).tolist() == [8] * 10


def test_months_are_a_time_and_are_not_cut():
    splits = read(noise(period=DAYS.strftime("%Y-%m")), 0.2)
    assert DAYS[splits.test_rows].min() == pd.Timestamp("2022-12-01")


def test_a_date_in_several_columns_is_the_time():
    frame = noise(day=DAYS.day, month=DAYS.month, Year=DAYS.year).sample(400, random_state=0)
    for options in ({}, {"time": "year"}):
        splits = read(frame, 0.2, **options)
        assert sorted(frame.index[splits.test_rows]) == list(range(320, 400))
        assert splits.X.columns.dropped == {"Year": "the time"}
    assert "all later" in read(frame[:300], test=frame[300:]).describe()
    assert read(frame.drop(columns="Year"), 0.2).splitter.independent


def test_a_clock_that_orders_the_rows_is_the_time():
    clock = pd.date_range("2022-01-01", periods=400, freq="2min").strftime("%H:%M:%S")
    assert read(noise(time=clock), 0.2).test_rows.tolist() == list(range(320, 400))


def test_the_options_overrule_the_time():
    frame = noise(day=DAYS, cycle=np.arange(400)[::-1] // 4, dob=DAYS)
    assert read(frame.drop(columns="day"), 0.2).splitter.independent
    plain = read(frame, 0.2, time="none")
    assert plain.splitter.independent and "day" in features(plain)
    assert read(frame, 0.2, time="cycle").test_rows.tolist() == list(range(80))
    kept = read(frame, 0.2, keep=["day"])
    assert kept.test_rows.min() == 320 and "day" in features(kept)
    with pytest.raises(InputError, match="neither dates nor numbers"):
        read(noise(when=["early", "late"] * 200), time="when")


def test_a_panel_leaves_out_the_rows_that_would_cross():
    day = DAYS[np.arange(400) % 8]
    splits = read(noise(patient_id=PATIENT, day=day), 0.2)
    assert not set(splits.splitter.time) & set((day[splits.test_rows] - pd.Timestamp(0)).days)
    assert splits.splitter.groups.max() + splits.test_blocks.max() + 2 == 50
    lost = 400 - len(splits.y) - len(splits.y_test)
    assert f"{lost} rows that would put a group or a later time" in splits.describe()
    assert lost < 200 and 0.15 < len(splits.y_test) / (400 - lost) < 0.25


def test_test_rows_count_the_rows_without_a_label():
    frame = noise()
    frame.loc[::9, "status"] = None
    own = read(noise(seed=1), test=frame)
    for splits in (read(frame, 0.2), own):
        np.testing.assert_array_equal(splits.X_test, frame.iloc[splits.test_rows, :4])


@pytest.mark.parametrize("kept", [True, False])
def test_a_run_of_format_1_gets_its_own_splits(kept):
    folder = ROOT / "tests" / "stored_runs" / "format-1" / "run"
    preprocessor = Preprocessor.load(folder / "preprocessor.safetensors") if kept else None
    splits = read_format_1_splits(flowers(), DataOptions(), REGISTRY, preprocessor)
    assert (
        splits.fingerprint == json.loads((folder / "run.json").read_text())["data"]["fingerprint"]
    )


@needs_shared_data
def test_the_public_tables_are_read_with_defaults():
    paths = sorted((SHARED_DATA / "suite").glob("*/*.csv.gz"))
    assert paths
    for path in paths:
        splits = read(path, 0.2)
        assert (splits.task.name, splits.X.columns.dropped) == (path.parent.name, {}), path
