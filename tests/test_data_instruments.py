"""Files and arrays as NumPy and instruments write them."""

import numpy as np
import pandas as pd
import pytest
from reading import noise, read, save

from photonas import Dataset


@pytest.mark.parametrize("name", ["a.txt", "a.dat"])
@pytest.mark.parametrize("delimiter", " ,\t")
@pytest.mark.parametrize("title", ["", "one two three\n", "Measured on the big laser\n\n"])
def test_a_header_that_numpy_wrote(tmp_path, name, delimiter, title):
    table, header = noise(40).iloc[:, :3], title + delimiter.join("xay")
    np.savetxt(tmp_path / name, table, header=header, delimiter=delimiter)
    splits = read(tmp_path / name)
    assert splits.X.columns.names == ["x", "a"] and "No header" not in splits.describe()
    np.testing.assert_array_equal(splits.X, table.iloc[:, :2])


def test_a_missing_header_is_mentioned(tmp_path):
    path = save(tmp_path / "a.csv", "# A survey\n" + noise().to_csv(index=False, header=False))
    assert "No header was found" in read(path).describe()


def test_a_number_sign_may_belong_to_the_name(tmp_path):
    path = save(tmp_path / "a.csv", noise().rename(columns={"x0": "# of eggs"}))
    assert read(path).X.columns.names[0] == "# of eggs"


@pytest.mark.parametrize("shape", [(40, 256, 1), (40, 1, 256)])
def test_spectra_with_one_channel_are_rows(shape):
    X = np.random.default_rng(0).normal(size=shape)
    splits = read(Dataset(X, [0, 1] * 20))
    np.testing.assert_array_equal(splits.X, X.squeeze())
    np.testing.assert_array_equal(splits.X.columns.encode(X), X.squeeze())


def test_clock_times_are_numbers():
    times = ["0:00:01.250", "10:02:03", "", "0:01:00", "100:00:00", "0:00:02", "0:00:03", "0:00:00"]
    found = np.asarray(read(Dataset(pd.DataFrame({"lap": times}), [0, 1] * 4)).X)[:, 0]
    np.testing.assert_array_equal(found, [1.25, 36123, np.nan, 60, 360000, 2, 3, 0])
