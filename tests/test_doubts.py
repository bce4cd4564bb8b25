"""Columns that can be read in two ways: the questions, their answers, and what is not asked."""

import numpy as np
import pandas as pd
import pytest
from reading import features, noise, read, save

from photonas import Dataset, InputError

ROWS = np.arange(400)
SHUFFLED = np.random.default_rng(1).permutation(400)
WALK = np.random.default_rng(1).normal(size=400).cumsum()


def amounts(y=WALK, **leading):
    return noise(**leading).assign(status=y)


def specimens(count, spread=0.2, seed=0):
    """Each has one label, and rows that are much alike."""
    which = ROWS * count // 400
    frame, own = noise(seed=seed), noise(count, seed=seed + 1).iloc[which].reset_index(drop=True)
    frame.iloc[:, :4] = own.iloc[:, :4] + spread * frame.iloc[:, :4]
    return frame.assign(status=own.status), which


@pytest.mark.parametrize("name", ["angle", "wavelength_nm", "n", "T", "T (K)", "Ts", "T_s"])
@pytest.mark.parametrize("values", [ROWS, 400 + 5 * ROWS, 4 + ROWS / 3])
def test_a_swept_variable_is_a_feature(name, values):
    for frame in (amounts(**{name: values}), noise(**{name: values})):
        splits = read(frame, 0.2)
        assert name in features(splits) and splits.splitter.independent


@pytest.mark.parametrize("name", ["index", "Row", "No.", "sample", "shot", "run_no", "Unnamed: 3"])
def test_a_counter_is_an_identifier_by_its_name(name):
    frame = amounts(a=WALK**2, **{name: ROWS + 7})
    assert read(frame).X.columns.dropped == {name: "an identifier"}


@pytest.mark.parametrize(("start", "dropped"), [(0, ["1"]), (1, ["1"]), (400, [])])
def test_without_a_header_a_counter_starts_at_0_or_1(tmp_path, start, dropped):
    path = save(tmp_path / "a.csv", amounts(a=ROWS + start).to_csv(index=False, header=False))
    assert list(read(path).X.columns.dropped) == dropped


@pytest.mark.parametrize("rows", [ROWS, SHUFFLED])
def test_a_counter_that_sorts_the_classes_asks(rows):
    frame = noise(k=ROWS).assign(status=np.repeat(["ill", "well"], 200)).iloc[rows]
    with pytest.raises(InputError, match=r"'k' counts the rows.*--drop 'k'.*--keep 'k'"):
        read(frame)
    assert "k" in features(read(frame, keep=["k"])) and "k" not in features(read(frame, drop=["k"]))
    assert read(Dataset(frame.to_numpy()[:, :-1], frame.status)).sample == (5,)


@pytest.mark.parametrize("name", ["t", "time", "Time (µs)", "t_ms", "elapsed", "step"])
@pytest.mark.parametrize("values", [ROWS, ROWS / 2, ROWS // 4])
def test_a_time_that_may_be_a_variable_asks(name, values):
    frame = amounts(**{name: values})
    with pytest.raises(InputError, match=r"may say when.*--time '.*--time none"):
        read(frame, 0.2)
    assert read(frame, 0.2, time=name).test_rows.tolist() == list(range(320, 400))
    assert len(features(read(frame, 0.2, time="none"))) == 5


def test_a_shuffled_time_asks_only_if_neighbours_have_like_labels():
    for labels in (WALK, np.where(ROWS // 20 % 2, "up", "down")):
        with pytest.raises(InputError, match="may say when"):
            read(amounts(labels, time=ROWS / 7).iloc[SHUFFLED])
    for frame in (noise(time=SHUFFLED / 7), amounts(time=SHUFFLED / 7)):
        assert "time" in features(read(frame))


@pytest.mark.parametrize(
    "columns",
    [
        {"date": [f"day {i} of the run" for i in ROWS]},
        {"year": 2000 + ROWS // 12, "month": np.resize(["Jan", "May", "Sep"], 400)},
    ],
)
def test_a_time_that_cannot_be_read_asks(columns):
    frame = amounts(**columns).iloc[SHUFFLED]
    with pytest.raises(InputError, match=r"named like a time.*--time none"):
        read(frame)
    assert read(frame, time="none").splitter.independent


def test_a_meal_is_no_time():
    assert features(read(noise(time=["lunch", "dinner"] * 200)))["time"] == "text"


def test_id_may_be_a_current():
    frame = amounts(Id=SHUFFLED // 2)
    with pytest.raises(InputError, match=r"drain current.*--keep Id.*--drop Id"):
        read(frame)
    kept = read(frame, keep=["Id"])
    assert "Id" in features(kept) and kept.splitter.independent
    assert not read(frame, drop=["Id"]).splitter.independent
    for codes in (ROWS + 1, SHUFFLED, ROWS // 4):
        assert "Id" not in features(read(amounts(Id=codes)))


@pytest.mark.parametrize("count", [6, 12, 14])
@pytest.mark.parametrize("form", ["W{}", "{}"])
def test_a_few_specimens_ask(count, form):
    frame, which = specimens(count)
    frame.insert(0, "wafer", [form.format(each) for each in which])
    frame = frame.iloc[SHUFFLED]
    with pytest.raises(InputError, match=f"{count} values of column 'wafer'.*--groups 'wafer'"):
        read(frame, 0.2)
    held = read(frame, 0.2, groups="wafer").test_rows
    assert not set(frame.wafer.iloc[held]) & set(np.delete(frame.wafer, held))
    for options in ({"keep": ["wafer"]}, {"groups": "none"}):
        assert "wafer" in features(read(frame, 0.2, **options))


def test_a_category_that_settles_the_label_is_a_feature():
    frame = noise(kind=ROWS % 12).assign(status=ROWS % 12 < 5)
    frame.iloc[:, 1:5] += 10 * frame.status.to_numpy()[:, None]
    assert "kind" in features(read(frame))


@pytest.mark.parametrize("count", [12, 50, 100])
def test_runs_of_near_copies_ask(count):
    frame = specimens(count)[0]
    with pytest.raises(InputError, match=r"runs of near copies.*--groups none"):
        read(frame)
    assert read(frame, groups="none").splitter.independent


def test_sorted_rows_and_sweeps_are_no_near_copies():
    sweep = np.linspace(0, 1, 40)
    grid = pd.DataFrame({"a": np.tile(sweep, 10), "b": np.repeat(sweep[::4], 40)})
    grid = grid.assign(c=grid.a * grid.b, d=np.sin(grid.a + grid.b), e=grid.a - grid.b**2)
    for frame in (noise().sort_values(["status", "x0"]), grid.assign(status=grid.c > 0.2)):
        assert read(frame).splitter.independent
