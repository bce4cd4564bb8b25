"""Users' data, from a file or from memory to the splits. Nothing here trains a network."""

import gzip
import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED_DATA, needs_shared_data
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import read, save
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder

import photonas
from photonas import Dataset, InputError
from photonas.data import cells, limits
from photonas.data.preprocess import Preprocessor
from photonas.registry import Registry
from photonas_builtin.files import readers


def birds(rows=40, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "wing": rng.normal(5, 1, rows).round(2),
            "mass": rng.normal(2000, 900, rows).round(3),
            "site": rng.choice(["north", "south", "Zürich, west"], rows),
            "drift": rng.normal(0, 1, rows).round(3),
            "species": np.repeat(["gull", "tern"], rows // 2),
        }
    )


BIRDS = birds()
CLEAN = BIRDS.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines(keepends=True)
EXPECTED = np.column_stack([BIRDS.wing, BIRDS.mass, pd.get_dummies(BIRDS.site), BIRDS.drift])


@pytest.fixture
def saved(tmp_path):
    return lambda content, name="birds.csv": save(tmp_path / name, content)


def with_cell(column, value, row=5):
    """Row 5 of the frame is row 7 of its file."""
    frame = BIRDS.astype(object)
    frame.loc[row, column] = value
    return frame


def filled(encoded):
    return encoded.columns.without_gaps(encoded.values)


def written(column, form):
    return BIRDS.assign(**{column: BIRDS[column].map(form)})


SAME = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 9),
    "tabs": BIRDS.to_csv(index=False, sep="\t"),
    "decimal commas": BIRDS.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": BIRDS.to_csv(index=False, decimal=","),
    "no header": "".join(LINES),
    "no header, decimal commas": BIRDS.to_csv(index=False, header=False, sep=";", decimal=","),
    "numbered header": "0,1,2,3,4\n" + "".join(LINES),
    "wavelengths": "400,402.5,404,406,label\n" + "".join(LINES),
    "numbered from 1": "1,2,3,4,5\n" + "".join(LINES),
    "title": "Survey of 2024, both sites\n\n" + CLEAN,
    "title, no header": "Survey\n" + "".join(LINES),
    "metadata": "Exported:,2024-01-01,,,\nRows:,40,,,\n,,,,\n" + CLEAN,
    "no units": HEADER + "-,-,,-,\n" + "".join(LINES),
    "group names": "body,body,,,\n" + CLEAN,
    "empty rows": HEADER + "\n" + "".join(LINES[:9]) + ",,,,\n  \n" + "".join(LINES[9:]) + "\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "unnamed index": BIRDS.to_csv(),
    "index that restarts": pd.concat([BIRDS[:20], BIRDS[20:].reset_index(drop=True)]).to_csv(),
    "saved twice": pd.read_csv(io.StringIO(BIRDS.to_csv())).to_csv(),
    "index, no header": BIRDS.to_csv(header=False),
    "serial numbers": BIRDS.set_axis(np.arange(40) * 17 + 1000).to_csv(index_label="sample"),
    "text identifiers": BIRDS.set_axis([f"B-{i}" for i in range(40)]).to_csv(index_label="ring"),
    "thousands": written("mass", "{:,}".format),
    "units": written("mass", "{} g".format),
    "exponents and a unit": written("mass", "{:.8e} W".format),
    "compound unit": written("wing", "{} m/s^2".format),
    "wavenumbers": written("drift", "{} cm⁻¹".format),
    "unit of several words": written("wing", "{} W m-2 K-1".format),
    "uncertainties": written("drift", "{} ± 0.02".format),
    "uncertainties and a unit": written("wing", "{:.3e} +/- 2e-2 nm".format),
    "uncertain digits": written("drift", "{:.3f}(2)".format),
    "fortran": written("mass", lambda v: f"{v:.8e}".replace("e", "D")),
    "powers of ten": written("drift", lambda v: f"{v:.4e}".replace("e", "×10^")),
    "comment for a header": "# Survey, of, both, sites, in, 2024\n# " + CLEAN,
    "per cent": written("wing", "{}%".format),
    "currency": written("wing", "${}".format),
    "accountants": written("drift", lambda v: f"({-v})" if v < 0 else v),
    "minus signs": written("drift", lambda v: str(v).replace("-", "−")),
    "no label": CLEAN + "1,2,north,3,\n1,2,north,3,NA\n",
    "spaces": with_cell("species", " gull "),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_is_read_as_the_clean_one(saved, content):
    splits = read(saved(content))
    np.testing.assert_array_equal(splits.X, EXPECTED)
    assert [splits.task.classes[i] for i in splits.y] == list(BIRDS.species)


def test_every_format_gives_the_same_splits(tmp_path, saved, monkeypatch):
    monkeypatch.setattr(readers, "PIECE_ROWS", 11)
    frame = BIRDS.assign(seen=pd.date_range("2024-01-20", periods=40), ringed=BIRDS.wing > 5)
    frame.loc[3, ["wing", "site", "seen"]] = None
    frame.to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.XLSX", engine="openpyxl") as book:
        pd.DataFrame(["Notes"]).to_excel(book, sheet_name="about")
        frame.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    packed = gzip.compress(frame.to_csv(index=False).encode())
    day_first = frame.to_csv(index=False, date_format="%d/%m/%Y")
    given = [saved(frame), saved(packed, "a.csv.gz"), saved(day_first, "b.csv"), frame]
    given += [tmp_path / "a.parquet", tmp_path / "a.XLSX"]
    assert len({read(each, 0.2, target="Species", time="none").fingerprint for each in given}) == 1


@pytest.mark.parametrize("first", ["5.1,2.2,rare", "0,1,north", "0,0,rare", ",,north"])
def test_an_unusual_first_row_is_no_header(saved, first):
    lines = BIRDS[["wing", "drift", "site"]].to_csv(index=False, header=False)
    assert len(read(saved(f"{first}\n{lines}")).y) == 41


def test_between_semicolons_a_comma_is_decimal(saved):
    splits = read(saved("a;y\n" + "1,234;u\n5;v\n" * 9))
    assert np.asarray(splits.X)[:2, 0].tolist() == [1.234, 5]


def test_identifiers_that_repeat(saved):
    rows = np.arange(40)
    ids = {"patient_id": rows // 4, "ringID": [f"r{i}" for i in rows // 4], "type_id": rows % 3}
    splits = read(saved(BIRDS.assign(**ids, acid=rows // 4)), target="species")
    assert splits.X.columns.dropped == {"patient_id": "the groups", "ringID": "an identifier"}


def test_numbers_between_spaces(tmp_path):
    table = np.column_stack([BIRDS.wing, BIRDS.drift, np.repeat([-1.0, 1.0], 20)])
    np.savetxt(tmp_path / "a.txt", table)
    splits = read(tmp_path / "a.txt")
    np.testing.assert_array_equal(splits.X, table[:, :2])
    assert repr(splits.task.classes) == "(-1.0, 1.0)"


REFUSED = {
    "empty": ("", "is empty"),
    "blank": ("\n \n", "is empty"),
    "header only": (HEADER, "no rows"),
    "one column": (BIRDS[["species"]], "one column"),
    "one class": (BIRDS[:20], "column 'species' has one class, 'gull'"),
    "small class": (with_cell("species", "gul"), "row 7: the class 'gul' has only 1 sample"),
    "infinite": (with_cell("mass", "-inf"), "row 7, column 'mass': '-inf' is infinite"),
    "overflow": (with_cell("mass", "1e999"), "row 7, column 'mass'"),
    "infinite label": (BIRDS.assign(species=[0, 1] * 19 + [1, np.inf]), "row 41: .* infinite"),
    "short row": (CLEAN + "1,2,north\n", "row 42 has 3 cells, and the table has 5"),
    "long first row": (HEADER + "1,2,north,3,gull,9\n" + "".join(LINES), "row 2 has 6 cells"),
    "short first row, no header": ("1,2,north\n" + "".join(LINES), "row 1 has 3 cells"),
    "open quote": (CLEAN + '1,2,"north,3,gull\n', "row 42.*quotation"),
    "stray word": (with_cell("wing", "broken"), "row 7, column 'wing': 'broken' is not a number"),
    "stray word, no header": ("1,oops,north,3,gull\n" + "".join(LINES), "row 1, column 2: 'oops'"),
    "mostly one word": (written("wing", lambda v: "<LOD" if v < 5.3 else v), "'<LOD' is not a"),
    "units row": (HEADER + "cm,g,,km,name\n" + "".join(LINES), "row 2 is a row of units"),
    "units above amounts": ("x,y\nnm,W\n" + "1.5,2.5\n3,4\n" * 9, r"units or notes \('nm', 'W'"),
    "complex numbers": (written("wing", "({}+0.5j)".format), "'wing': .* is not a number"),
    "raised digits": (written("wing", "{}×10³".format), "'wing': .* is not a number"),
    "two compound units": (
        written("wing", lambda v: f"{v} m/s^2" if v < 5 else f"{v} cm/s^2"),
        "in one unit",
    ),
    "case": (BIRDS.assign(species=["Pass", "pass", "fail", "fail"] * 10), "differ only in case"),
    "totals": (CLEAN + "Total,80000,,1,\n", "row 42 is a row of totals"),
    "comma of either kind": (
        "a\ty\n" + "1,234\tu\n987\tv\n" * 9,
        "'1,234' may have a decimal comma",
    ),
    "date of either kind": ("a,y\n" + "01/02/2024,u\n03/04/2024,v\n" * 9, "day or the month"),
    "no such date": ("a,y\n" + "2024-01-02,u\n2024-02-30,v\n" * 9, "'2024-02-30' is not a date"),
    "same name twice": (CLEAN.replace("mass", "wing", 1), "2 columns named 'wing'"),
    "no feature": (BIRDS[["species"]].to_csv(), "no feature"),
    "not UTF-8": (CLEAN.encode("cp1252"), "not UTF-8"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_bad_input_is_named(saved, content, message):
    with pytest.raises(InputError, match=f"birds.csv.*{message}"):
        read(saved(content), 0.2)


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".npz", ".csv.gz", ".pdf"])
def test_a_file_of_another_kind_is_named(saved, suffix):
    with pytest.raises(InputError, match=f"birds{suffix}"):
        read(saved(CLEAN, f"birds{suffix}"))


def test_targets(saved):
    with pytest.raises(InputError, match=r"birds\.csv.*'specis'. Did you mean 'species'"):
        read(saved(CLEAN), target="specis")
    assert len(read(saved("".join(LINES)), target="3").task.classes) == 3
    with pytest.raises(InputError, match="not a table"):
        read("digits", target="y")
    with pytest.raises(InputError, match="Did you mean 'digits'"):
        read("digts")


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["10", "-3", "2", "2"], [-3, 2, 10]),
        (["-1.0", "1.0", "1", "-1"], [-1.0, 1.0]),
        (["0.5", "1.5", "0.5", "1.5"], [0.5, 1.5]),
        (["a", "A", "a", "A"], ["A", "a"]),
        (["007", "7", "007", "7"], ["007", "7"]),
        (["None", "mild", "", "?"], ["None", "mild"]),
        (["NA", "EU", "AS", ""], ["AS", "EU", "NA"]),
        (["9007199254740993", "9007199254740992"] * 2, [2**53, 2**53 + 1]),
        (["é", "e\u0301", "1", "1"], ["1", "é"]),
    ],
)
def test_classes_are_the_users_labels(saved, labels, classes):
    assert repr(list(read(saved(BIRDS.assign(species=labels * 10))).task.classes)) == repr(classes)


@given(
    st.lists(st.decimals(-(10**7), 10**7, places=3), max_size=20),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.booleans(),
)
@settings(max_examples=60, derandomize=True, deadline=None)
def test_numbers_in_any_locale(values, marks, grouped):
    form = "{:,}" if grouped else "{}"
    texts = [
        form.format(value.normalize() + 0).translate(str.maketrans(",.", marks)) for value in values
    ]
    found = cells.numbers(cells.as_text(np.array(texts, object)), marks[1])
    assert found.tolist() == [float(value) for value in values]


def test_the_split_and_the_encoding_are_scikit_learns():
    frame = birds(200)
    frame.loc[::7, "wing"] = np.nan
    X, y = frame.drop(columns="species"), frame.species
    train, test = train_test_split(X, test_size=0.2, stratify=y, random_state=0)
    median = SimpleImputer(strategy="median")
    steps = (median, ["wing", "mass"]), (OneHotEncoder(), ["site"]), (median, ["drift"])
    reference = make_column_transformer(*steps).fit(train)
    splits = read(Dataset(X, y), 0.2)
    for ours, theirs in ((splits.X, train), (splits.X_test, test)):
        expected = np.column_stack([reference.transform(theirs), theirs.wing.isna()])
        np.testing.assert_array_equal(filled(ours), expected)


def test_nothing_fitted_depends_on_the_test_set(saved, tmp_path):
    odd = birds(10, 1).assign(wing=np.nan, mass=1e6, site="moon", species="tern")
    stored = set()
    for test in (birds(20, 2), odd[odd.columns[::-1]]):
        splits = read(saved(CLEAN), 0.2, test=saved(test, "test.csv"))
        Preprocessor.fit(splits.X, 4).save(tmp_path / "fitted")
        stored.add((tmp_path / "fitted").read_bytes())
    assert len(stored) == 1
    assert filled(splits.X_test)[0, :5].tolist() == [BIRDS.wing.median(), 1e6, 0, 0, 0]
    assert splits.y_test.tolist() == [1] * 10


def test_a_bad_test_set_is_named(saved):
    train = saved(CLEAN)
    for test, message in [
        (with_cell("species", "auk"), "row 7: 'auk' is not one of the training classes"),
        (with_cell("wing", "long"), "row 7, column 'wing'"),
        (BIRDS.drop(columns="mass"), "lacks 'mass'"),
        (BIRDS.drop(columns="species"), "target column 'species'"),
    ]:
        with pytest.raises(InputError, match=f"test.csv.*{message}"):
            read(train, test=saved(test, "test.csv"))
    with pytest.raises(InputError, match="both"):
        read(train, test=train)


def test_many_categories_make_a_bounded_number_of_features():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": [f"town {i}" for i in rng.integers(0, 3000, 20_000)]})
    data = Dataset(X, rng.integers(0, 2, 20_000))
    assert (read(data).sample, read(data, plain=True).sample) == ((256,), (32,))


def test_description(saved):
    path = saved("Survey\n" + with_cell("species", "").assign(blank="")[["blank", *BIRDS]].to_csv())
    assert read(path, 0.2).describe() == (
        "39 rows of 4 features ('site' as categories), 2 classes in column 'species' ('gull', "
        "'tern'); 31 for training and 8 sealed for the test. Left out: 1 row above the table; "
        "1 row with no label; column 'Unnamed: 0' (an identifier); column 'blank' (empty). "
        "--keep COLUMN makes a column a feature."
    )


def test_data_in_memory():
    rows = [[1.5, "a", None, True], [2.5, "b", 3, False], [np.nan, "a", 5, True], [0, "b", 4, None]]
    splits = read(Dataset(rows, ["u", "v", "v", "w"]))
    expected = [[1.5, 1, 0, 4, 1], [2.5, 0, 1, 3, 0], [1.5, 1, 0, 5, 1], [0, 0, 1, 4, 1]]
    assert filled(splits.X).tolist() == expected
    assert splits.X_test.shape == (0, 5)
    assert read(Dataset(rows, ["u", np.nan, "v", None])).task.classes == ("u", "v")
    assert read(Dataset(np.arange(40)[:, None], [True, False] * 20)).task.classes == (False, True)
    frame = pd.DataFrame({"a": pd.Categorical([1, 2] * 2), "b": pd.array([1, None, 3, 3], "Int64")})
    assert filled(read(Dataset(frame, [0, 1, 0, 1])).X)[1].tolist() == [0, 1, 3]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1, 2], [3]], [0, 1], "row 2"),
        ([[1, 2], [3, np.inf]], [0, 1], "row 2, column 2: inf is infinite"),
        ([[1, 2], [3, 4]], [0, 1, 1], "one label for each"),
        ([[1, 2], [3, 4]], np.ones((2, 2)), "one label for each"),
        ([[1, 2], [3, 4]], None, "no labels"),
        ([1, 2], [0, 1], "rows of features"),
        (np.empty((0, 2)), [], "empty"),
        (np.ones((2, 2)) * 1j, [0, 1], "complex"),
        (np.ones((2, 3, 3, 8)), [0, 1], "sides of 4"),
        (np.ones((2, 8, 8)) * [[[1]], [[np.nan]]], [0, 1], "image 2"),
    ],
)
def test_bad_data_in_memory(X, y, message):
    with pytest.raises(InputError, match=message):
        read(Dataset(X, y))


def test_the_fingerprint_is_the_same_in_another_process(saved):
    script = (
        "import sys, photonas, photonas.splits as s; assert 'pyarrow' not in sys.modules; "
        "from photonas.data.options import DataOptions; from photonas.registry import Registry; "
        "print(s.read_splits(sys.argv[1], DataOptions(), Registry()).fingerprint); "
        "assert 'torch' not in sys.modules"
    )
    command = [sys.executable, "-c", script, saved(CLEAN)]
    other = subprocess.check_output(command, text=True, env=os.environ | {"PYTHONHASHSEED": "7"})
    assert other.strip() == read(BIRDS, 0.2).fingerprint
    assert other.strip() != read(with_cell("wing", 9), 0.2).fingerprint


@pytest.mark.parametrize("limit", ["ROWS", "COLUMNS", "NUMBERS", "CLASSES", "FILE_BYTES"])
def test_limits(saved, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match=r"birds\.csv.*the limit is 1\."):
        read(saved(CLEAN))


def test_a_plugin_adds_a_format(tmp_path):
    class Feather:
        @photonas.hookimpl
        def photonas_datasets(self):
            return {".feather": pd.read_feather}

    BIRDS.to_feather(tmp_path / "a.feather")
    splits = read(tmp_path / "a.feather", registry=Registry([Feather]))
    np.testing.assert_array_equal(splits.X, EXPECTED)


@needs_shared_data
def test_a_public_table_is_read_as_pandas_reads_it():
    path = SHARED_DATA / "tables" / "magic-gamma.csv"
    frame, splits = pd.read_csv(path), read(path)
    np.testing.assert_allclose(splits.X, frame.iloc[:, :-1], rtol=1e-14)
    assert [splits.task.classes[i] for i in splits.y] == list(frame.iloc[:, -1])
