"""Which task the labels ask for."""

import numpy as np
import pandas as pd
import pytest
from reading import noise, read, save

from photonas import Dataset, InputError

RNG = np.random.default_rng(0)
AMOUNTS = RNG.normal(50, 10, 900).round(2)


def labelled(tmp_path, values, name="outcome", **form):
    frame = noise(len(values)).drop(columns="status").assign(**{name: values})
    return save(tmp_path / "a.csv", frame.to_csv(index=False, **form))


TASKS = {
    "words": (RNG.choice(["a", "b", "c"], 900), "classification"),
    "two numbers": (RNG.choice([0.5, 1.5], 900), "classification"),
    "codes": (RNG.choice([1, 2, 3, 5, 7], 900), "classification"),
    "a hundred codes": (RNG.integers(0, 100, 1500), "classification"),
    "codes as floats": (RNG.integers(1, 27, 900) * 1.0, "classification"),
    "doses": (RNG.choice(["10mg", "20mg", "40mg"], 900), "classification"),
    "measurements": (AMOUNTS, "regression"),
    "half stars": (RNG.integers(1, 11, 900) / 2, "regression"),
    "prices": (RNG.integers(10**5, 10**6, 900), "regression"),
}


@pytest.mark.parametrize(("values", "task"), TASKS.values(), ids=TASKS)
def test_the_task_is_inferred(tmp_path, values, task):
    X = RNG.normal(size=(len(values), 2))
    assert read(labelled(tmp_path, values), 0.2).task.name == task
    assert read(Dataset(X, values), 0.2).task.name == task


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("outcome", RNG.integers(25, 66, 900)),
        ("outcome", RNG.integers(18, 26, 900)),
        ("outcome", np.minimum(RNG.geometric(0.2, 900), 15)),
        ("age", np.arange(900) % 90),
    ],
)
def test_whole_numbers_that_could_be_either_ask(tmp_path, name, values):
    path = labelled(tmp_path, values, name)
    with pytest.raises(InputError, match="--task classification or --task regression"):
        read(path, 0.2)
    assert read(path, task="regression").y.tolist() == values.tolist()
    assert list(read(path, task="classification").task.classes) == sorted(set(values))


@pytest.mark.parametrize("form", ["{}", "{} kg", "${}", "{}%"])
@pytest.mark.parametrize("mark", ".,")
def test_amounts_as_people_write_them(tmp_path, form, mark):
    cells = [form.format(value).replace(".", mark) for value in AMOUNTS[:-2]]
    splits = read(labelled(tmp_path, [*cells, "NA", ""], sep=";"), 0.2)
    assert splits.y_test.tolist() == AMOUNTS[splits.test_rows].tolist()
    assert splits.task.mean == splits.y.mean() and "2 rows with no label" in splits.describe()


@pytest.mark.parametrize(
    ("values", "task", "message"),
    [
        ([2.5] * 50, "regression", "is 2.5 in every training row"),
        ([*AMOUNTS[:49], np.inf], None, "row 51: the label is infinite"),
        ([*AMOUNTS[:49], "high"], None, "row 51: 'high' is not a number"),
        ([f"{v} {'kg' if v > 45 else 'g'}" for v in AMOUNTS], None, "one unit"),
        (["a", "b"] * 25, "regression", "row 2: 'a' is no number"),
        (AMOUNTS, "classification", "continuous target"),
        (AMOUNTS, "regresion", "Did you mean 'regression'"),
    ],
)
def test_bad_targets_are_named(tmp_path, values, task, message):
    with pytest.raises(InputError, match=message):
        read(labelled(tmp_path, values), 0.2, task=task)


def test_images_may_have_an_amount():
    splits = read(Dataset(RNG.random((900, 4, 4)), AMOUNTS), 0.2)
    assert splits.y_test.tolist() == AMOUNTS[splits.test_rows].tolist()
    assert abs(splits.y_test.mean() - splits.y.mean()) < 0.5


def test_one_hot_labels_are_classes(tmp_path):
    y = np.arange(90) % 3
    rows = np.eye(3, dtype=int)[y]
    X = RNG.normal(size=(90, 2))
    in_cells = noise(90).assign(status=rows.tolist())
    for data in (
        Dataset(X, rows),
        Dataset(X, pd.get_dummies(y)),
        in_cells,
        labelled(tmp_path, rows.tolist()),
    ):
        assert read(data).y.tolist() == y.tolist()


@pytest.mark.parametrize("name", ["label", "Class", "target", "y"])
def test_a_column_named_as_a_label_that_is_not_the_last_asks(name):
    frame = noise(**{name: np.arange(400) % 3})
    with pytest.raises(InputError, match=f"'{name}', by its name, or column 'status'.*--target"):
        read(frame)
    assert read(frame, target=name).task.outputs == 3
    assert read(frame.rename(columns={"status": "outcome"})).task.outputs == 2


def test_a_last_column_that_has_another_use_is_not_the_label():
    frame = noise().assign(site=np.arange(400) % 20)
    assert read(frame, groups="site").task.classes == ("ill", "well")


@pytest.mark.parametrize("option", ["drop", "keep"])
def test_without_the_last_column_the_label_is_asked_for(option):
    frame = noise().assign(extra=np.arange(400) % 2)
    with pytest.raises(InputError, match=r"'extra', the last.*--target"):
        read(frame, **{option: ["extra"]})
    assert read(frame.rename(columns={"status": "label"}), **{option: ["extra"]}).task.outputs == 2


@pytest.mark.parametrize("code", [-9999, -999, -99.9, 999999])
def test_a_code_for_a_missing_amount_is_refused(tmp_path, code):
    values = np.random.default_rng(0).normal(size=400)
    coded = np.where(np.arange(400) % 80 == 3, code, values)
    with pytest.raises(InputError, match=f"row 5: {code} seems to be a code.* first of 5"):
        read(labelled(tmp_path, coded))
    assert code in read(labelled(tmp_path, np.append(values * abs(code), code))).y


@pytest.mark.parametrize("name", ["patient_id", "id", "visit date"])
def test_a_last_column_that_says_who_or_when_asks(name):
    frame = noise().assign(**{name: np.arange(400) % 5})
    with pytest.raises(InputError, match=f"the last column, '{name}'.*--target"):
        read(frame)
    assert read(frame, target=name).task.outputs == 5


def test_a_row_without_a_label_is_not_read(tmp_path):
    path = save(tmp_path / "a.csv", noise().to_csv(index=False) + "Source: the survey,,,,\n")
    assert read(path, 0.2).fingerprint == read(noise(), 0.2).fingerprint
