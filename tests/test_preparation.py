"""Real columns, from their cells to what a network takes."""

import time

import numpy as np
import pandas as pd
import pytest
import torch
from reading import features, noise, read, save
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

from photonas import Dataset, InputError
from photonas.data import sources
from photonas.data.columns import Column, Columns
from photonas.data.preprocess import Preprocessor
from photonas.networks.preparation import Preparation
from photonas.registry import Registry

RNG = np.random.default_rng(0)


def linear_score(X, y):
    splits = read(Dataset(X, y), 0.2)
    prepare = Preprocessor.fit(splits.X, 2).transform
    model = LogisticRegression().fit(prepare(splits.X).X, splits.y)
    return model.score(prepare(splits.X_test).X, splits.y_test)


@pytest.mark.parametrize("count", [3, 12, 40])
@pytest.mark.parametrize("outlier", [999999999, -999999999, 1e30])
def test_outliers_do_not_flatten_a_column(count, outlier):
    income = np.random.default_rng(0).normal(50_000, 15_000, 1000)
    y = income > 50_000
    income[:count] = outlier
    assert linear_score(income[:, None], y) > 0.92


@pytest.mark.parametrize("share", [0.25, 0.5, 0.75])
@pytest.mark.parametrize(
    "draw", [lambda r: r.lognormal(0, 4, 1000), lambda r: r.standard_cauchy(1000)]
)
def test_long_tails_do_not_flatten_a_column(draw, share):
    x = draw(np.random.default_rng(0))
    assert linear_score(x[:, None], x > np.quantile(x, share)) > 0.93


def test_clean_columns_are_only_standardised():
    X = np.column_stack([RNG.normal(size=900), RNG.exponential(size=900), RNG.random(900) < 0.02])
    tamed, plain = (Preprocessor.fit(X, 2, plain).transform(X).X for plain in (False, True))
    np.testing.assert_array_equal(tamed, plain)
    np.testing.assert_allclose(plain, (X - X.mean(0)) / X.std(0), atol=1e-5)


def test_an_outlier_in_new_samples_is_bounded_unless_plain():
    X, new = RNG.normal(size=(500, 2)), [[1e9, -1e90]]
    assert np.abs(Preprocessor.fit(X, 2).transform(new).X).max() < 8
    assert Preprocessor.fit(X, 2, plain=True).transform([[1e9, 0]]).X.max() > 1e8


def test_a_gap_is_a_signal():
    y = RNG.random(800) < 0.5
    assert linear_score(pd.DataFrame({"late": np.where(y, np.nan, RNG.normal(size=800))}), y) == 1


def test_each_of_many_categories_is_a_signal():
    town = RNG.integers(0, 120, 3000)
    X = pd.DataFrame({"town": [f"T{i}" for i in town], "x": RNG.normal(size=3000)})
    assert linear_score(X, town % 2) > 0.97


@pytest.mark.parametrize("plain", [False, True])
def test_what_never_varied_has_no_effect(plain):
    X = load_iris(as_frame=True).data.set_axis(list("abcd"), axis=1)
    X = X.assign(year=2024, rate=1.1e60, site="north", twice=2 * X.a)
    preprocessor = Preprocessor.fit(X, 8, plain)
    before, after = map(preprocessor.transform, (X, X.assign(year=2030, rate=None, site="south")))
    np.testing.assert_array_equal(before.X, after.X)
    np.testing.assert_array_equal(before.components, after.components)
    apart = preprocessor.transform(X.assign(twice=X.twice + 1)).components
    assert apart.shape == (150, 8) and not apart[:, 4:].any() and apart[:, :4].all()


def awkward():
    X = RNG.normal(size=(300, 4))
    X[:, 0], X[:3, 1], X[::7, 2], X[:, 3] = np.exp(4 * X[:, 0]), 1e9, np.nan, 5
    return X


@pytest.mark.parametrize(
    "X", [awkward(), RNG.integers(0, 256, (30, 6, 8, 3))], ids=["table", "images"]
)
def test_the_torch_module_and_the_stored_file_repeat_the_preparation(X, tmp_path):
    fitted = Preprocessor.fit(X, 3)
    fitted.save(tmp_path / "fitted")
    expected = fitted.transform(X * 1.5)
    samples, components = Preparation(Preprocessor.load(tmp_path / "fitted"))(torch.tensor(X * 1.5))
    assert samples.dtype == components.dtype == torch.float32
    assert samples.shape[1:] == fitted.sample == read(Dataset(X, np.arange(len(X)) % 2)).sample
    np.testing.assert_allclose(samples, expected.X, atol=1e-6)
    np.testing.assert_allclose(components, expected.components, atol=1e-4)


def test_the_torch_module_refuses_another_shape_or_scale():
    X = torch.tensor(RNG.integers(0, 256, (30, 8, 8, 3)))
    module = Preparation(Preprocessor.fit(X.numpy(), 3))
    with pytest.raises(InputError, match=r"takes \(N, 8, 8, 3\), with channels last"):
        module(X.permute(0, 3, 1, 2))
    with pytest.raises(InputError, match="same scale"):
        module(X / 255)


def test_a_sorted_measurement_is_kept_and_a_counter_is_not():
    income = np.sort(RNG.choice(80_000, 400, replace=False))
    frame = noise(income=income, no=RNG.permutation(400), id=income)
    assert read(frame).X.columns.dropped == {"no": "an identifier", "id": "an identifier"}
    assert read(frame, keep=["no"], drop=["x0", "ID"]).X.columns.dropped == dict.fromkeys(
        ["id", "x0"], "--drop"
    )


@pytest.mark.parametrize(
    "forms",
    [
        ["{} m"] * 4 + ["{} mm"],
        ["{} m", "{} cm", "{} mm"],
        ["{} kg", "{} g"],
        ["{}k", "{}"],
        ["{}k"] * 9 + ["{}"],
        ["{}"] * 3 + ["{}k"],
        ["{}"] * 99 + ["{}k"],
        ["${}", "€{}"],
        ["${}", "${}k"],
    ],
)
def test_mixed_units_are_refused_with_two_cells(forms):
    cells = [forms[i % len(forms)].format(i + 1) for i in range(400)]
    with pytest.raises(InputError, match=r"column 'size': '\D?\d+.*'\D?\d+.*--drop 'size'"):
        read(noise(size=cells))
    assert "size" not in features(read(noise(size=cells), drop=["size"]))


def test_new_samples_in_another_unit_are_refused():
    columns = read(noise(size=[f"{i / 8} m" for i in range(400)])).X.columns
    assert columns.encode(noise(2, size=["3", "4"]))[:, 0].tolist() == [3, 4]
    with pytest.raises(InputError, match="'500 mm' is not a number in 'm'"):
        columns.encode(noise(1, size=["500 mm"]))


def test_codes_and_levels_are_text():
    tickets = [f"PC {i // 4}" if i % 16 < 4 else f"{113000 + i // 4}" for i in RNG.permutation(400)]
    seats = [f"{i % 30}{'ABCDEF'[i % 7 % 6]}" for i in RNG.permutation(400) % 60]
    found = features(read(noise(ticket=tickets, seat=seats, doors=["2", "3", "4", "5more"] * 100)))
    assert found["ticket"] == found["seat"] == found["doors"] == "text"


def test_a_refused_column_gives_the_count_the_first_row_and_the_options():
    frame = noise(dose=["lost" if i in (7, 90, 300) else str(i % 50) for i in range(400)])
    for seed in range(3):
        with pytest.raises(InputError, match=r"row 8.*first of 3 such.*--categorical.*--drop"):
            read(frame, 0.2, split_seed=seed)
    assert features(read(frame, categorical=["dose"]))["dose"] == "text"


def test_columns_without_a_header_keep_their_numbers(tmp_path):
    path = save(
        tmp_path / "a.csv", noise()[["x0", "status", "x1", "x2"]].to_csv(index=False, header=False)
    )
    assert list(features(read(path, target="2", drop=["3"]))) == ["1", "4"]


def test_lists_in_cells_are_features(tmp_path):
    values, y = RNG.normal(size=(40, 3)).round(2), ["u", "v"] * 20
    frame = pd.DataFrame({"spectrum": values.tolist(), "label": y})
    frame.to_parquet(tmp_path / "a.parquet")
    printed = frame.assign(spectrum=list(values))
    paths = (
        save(tmp_path / "a.csv", frame),
        save(tmp_path / "b.csv", printed),
        tmp_path / "a.parquet",
    )
    for source in (frame, printed, *paths):
        splits = read(source)
        np.testing.assert_array_equal(splits.X, values)
    np.testing.assert_array_equal(splits.X.columns.encode(frame[:1].astype(str)), values[:1])
    frame.at[5, "spectrum"] = [1.0, 2.0]
    for source in (frame, save(tmp_path / "a.csv", frame)):
        with pytest.raises(InputError, match="has 2 numbers, where the column's lists have 3"):
            read(source)


def test_a_folder_of_parquet_parts(tmp_path):
    frame = noise()
    frame[:150].to_parquet(tmp_path / "part-0.parquet")
    frame[150:][frame.columns[::-1]].to_parquet(tmp_path / "part-1.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert read(tmp_path, 0.2).fingerprint == read(frame, 0.2).fingerprint
    frame.drop(columns="x1").to_parquet(tmp_path / "part-2.parquet")
    with pytest.raises(InputError, match="only one has 'x1'"):
        read(tmp_path)


def test_parquet_parts_in_a_folder_for_each_value(tmp_path):
    frame = noise().sort_values("status", kind="stable")
    frame.to_parquet(tmp_path, partition_cols=["status"], index=False)
    assert read(tmp_path).fingerprint == read(frame).fingerprint


def test_many_columns_that_differ_in_case_are_matched_quickly(tmp_path):
    names = [f"c{i}" for i in range(19_999)]
    columns = Columns(names, True, [Column(name, i, "number") for i, name in enumerate(names)], {})
    path = save(
        tmp_path / "a.csv", f"{','.join(names).upper()}\n{','.join(['1.5'] * len(names))}\n"
    )
    start = time.process_time()
    (table,) = sources.read(path, Registry())
    assert (columns.encode(table) == 1.5).all()
    assert time.process_time() - start < 5  # a search for each name takes half a minute
