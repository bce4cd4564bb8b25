"""Exports against MerLin and Perceval themselves."""

import json
import runpy
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import perceval as pcvl
import pytest
import torch
from click.testing import CliRunner
from helpers import DIGITS_GENOME, QUIET, refused
from perceval.serialization import deserialize_file
from sklearn.datasets import load_digits, load_wine

import photonas
from photonas.cli import main
from photonas.export import export
from photonas.families.hybrid_genes import HybridGenes

DIGITS, WINE = load_digits(), load_wine()
SMALL = DIGITS_GENOME | {"modes": 4, "photons": 2}
HOSTILE = '"""\nraise SystemExit {{ 1 }}'


def train(tmp_path, X, y, genes=(), **options):
    options = {"final_epochs": 3, "out": tmp_path / "run", **QUIET, **options}
    return photonas.train(photonas.Dataset(X, y), genome=SMALL | dict(genes), **options)


def exported(run, folder):
    export(run, "merlin", folder)
    return runpy.run_path(str(folder / "model.py"))


def test_the_model_runs_where_photonas_cannot_be_imported(tmp_path):
    run = photonas.train(
        "digits", genome=DIGITS_GENOME, final_epochs=3, out=tmp_path / "run", **QUIET
    )
    out = tmp_path / "out"
    result = CliRunner().invoke(main, ["export", str(run.path), "--to=merlin", f"--out={out}"])
    assert str(out / "model.py") in result.stdout
    np.save(out / "X.npy", DIGITS.images[:300])
    script = (
        "import sys; sys.modules.update(photonas=None, photonas_builtin=None); "
        "import model, numpy as np; np.save('p.npy', model.predict_proba(np.load('X.npy')))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=out, check=True)
    np.testing.assert_allclose(
        np.load(out / "p.npy"), run.predict_proba(DIGITS.images[:300]), atol=1e-4
    )
    assert len((out / "model.py").read_text().splitlines()) < 140


CHANGES = [
    {
        "modes": 6,
        "photons": 4,
        "mesh_depth": 2,
        "uploads": 3,
        "grouping": "lex",
        "q_output_size": 4,
        "shots": 10,
    },
    {
        "inputs": 2,
        "modes": 5,
        "q_bn": True,
        "pre_depth": 2,
        "pre_bn": True,
        "pre_activation": "gelu",
        "pre_dropout": 0.2,
        "phase_activation": "clamp",
        "phase_bias": True,
    },
    {
        "clf_depth": 1,
        "phase_activation": "sigmoid",
        "pool_size": 2,
        "conv_channels": 3,
        "conv_blocks": 1,
        "q_output_size": None,
        "photons": 1,
    },
    {
        "clf_activation": "tanh",
        "clf_bn": False,
        "pre_depth": 1,
        "pre_width": 5,
        "clf_width": 7,
        "conv_blocks": 3,
        "conv_depth": 2,
        "clf_dropout": 0.1,
        "phase_scale_init": 0.3,
    },
]


TABLE_CHANGES = [
    {"pca": False, "feature_scales": "trained", "waves": 3, "frequency": 2.0, "dense_depth": 0},
    {"dense_width": 9, "dense_depth": 2, "dense_activation": "sine", "dense_dropout": 0.1},
]


@pytest.mark.parametrize("genes", TABLE_CHANGES)
def test_genes_on_a_table(tmp_path, genes):
    run = train(tmp_path, WINE.data, WINE.target, genes)
    found = exported(run, tmp_path / "out")["predict_proba"](WINE.data)
    np.testing.assert_allclose(found, run.predict_proba(WINE.data), atol=1e-4)


def test_the_cases_cover_every_gene_that_shapes_a_model():
    training = {
        "batch_size",
        "lr",
        "lr_schedule",
        "weight_decay",
        "grad_clip",
        "augment",
        "swap_noise",
        "label_smoothing",
    }
    assert set(HybridGenes.model_fields) - training == {"middle_activation"}.union(
        *CHANGES, *TABLE_CHANGES
    )


@pytest.mark.parametrize("genes", CHANGES)
def test_genes_on_colour_images(tmp_path, genes):
    X = np.random.default_rng(0).integers(0, 256, (80, 9, 13, 3), np.uint8)
    run = train(tmp_path, X, np.arange(80) % 3, genes)
    model = exported(run, tmp_path / "out")
    np.testing.assert_allclose(model["predict_proba"](X), run.predict_proba(X), atol=1e-4)
    assert model["predict_proba"](X[:0]).shape == (0, 3)
    with pytest.raises(ValueError, match="shape"):
        model["predict_proba"](X.transpose(0, 2, 1, 3))


def test_a_run_on_merlin_with_an_array_that_has_gaps(tmp_path):
    X = WINE.data.copy()
    X[::7, 2] = np.nan
    run = train(tmp_path, X, WINE.target, simulator="merlin", final_epochs=1)
    model = exported(run, tmp_path / "out")
    np.testing.assert_allclose(model["predict_proba"](X), run.predict_proba(X), atol=1e-4)


def test_a_table_with_text_dates_gaps_and_hostile_names(tmp_path):
    rng, rows = np.random.default_rng(0), 120
    table = pd.DataFrame(
        {
            "id": np.arange(rows),
            HOSTILE: np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "colour": rng.choice(["red", "Grün", " blue", "NA", None, HOSTILE], rows),
            "code": rng.choice(["007", "012", "030"], rows),
            "share": [f"{value}%" for value in rng.integers(0, 99, rows)],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, rows), "D"),
            "flag": rng.random(rows) < 0.5,
        }
    )
    table.loc[3, "day"] = pd.NaT
    run = train(tmp_path, table, rng.choice(["=a", HOSTILE], rows), {"dense_width": 9}, time="none")
    model = exported(run, tmp_path / "out")
    assert "SystemExit" not in (tmp_path / "out" / "model.py").read_text()
    changed = table.assign(code=table["code"].astype(int), colour=["RED", "unseen"] * (rows // 2))
    for X in (table, table.iloc[::-1, ::-1], table.to_numpy(), changed, table[:1]):
        np.testing.assert_allclose(model["predict_proba"](X), run.predict_proba(X), atol=1e-4)
    assert model["predict"](table).tolist() == run.predict(table).tolist()
    with pytest.raises(ValueError, match="'share'"):
        model["predict_proba"](table.assign(share="1,5"))
    with pytest.raises(ValueError, match="'day'"):
        model["predict_proba"](table.assign(day="01/02/2024"))
    with pytest.raises(KeyError, match="colour"):
        model["predict_proba"](table.drop(columns="colour"))


class Branching(torch.nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


class Encoders:
    @photonas.hookimpl
    def photonas_encoders(self):
        def mixing(features, scale_init, bias):
            return torch.nn.Sequential(
                torch.nn.Linear(features, features),
                torch.nn.BatchNorm1d(features),
                torch.nn.Softplus(),
            )

        return {"mixing": mixing, "branching": lambda *_: Branching()}


def test_a_plugins_encoder_is_traced(tmp_path):
    run = train(
        tmp_path, WINE.data, WINE.target, {"phase_activation": "mixing"}, plugins=[Encoders()]
    )
    model = exported(run, tmp_path / "out")
    for X in (WINE.data, WINE.data[:1]):
        np.testing.assert_allclose(model["predict_proba"](X), run.predict_proba(X), atol=1e-4)


def test_an_encoder_that_cannot_be_traced_is_refused(tmp_path, capfd):
    run = train(
        tmp_path, WINE.data, WINE.target, {"phase_activation": "branching"}, plugins=[Encoders()]
    )
    with pytest.raises(photonas.InputError, match="'branching' cannot be exported"):
        export(run, "merlin", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert capfd.readouterr() == ("", "")


def test_perceval_gives_the_layers_distribution(tmp_path):
    run = train(tmp_path, WINE.data, WINE.target, CHANGES[0] | {"shots": None})
    export(run, "perceval", tmp_path)
    circuit = deserialize_file(str(tmp_path / "circuit.json"))
    readout = json.loads((tmp_path / "readout.json").read_text())
    phases = torch.tensor([0.3, 2.0, -1.0, 7.0, 0.9])
    assert sorted(p.name for p in circuit.get_parameters()) == readout["parameters"]
    circuit.assign(dict(zip(readout["parameters"], phases.tolist(), strict=True)))
    processor = pcvl.Processor("SLOS", circuit)
    processor.with_input(pcvl.BasicState(readout["input_state"]))
    results, outputs = processor.probs()["results"], np.zeros(readout["outputs"])
    for modes, group in zip(combinations(range(6), 4), readout["groups"], strict=True):
        outputs[group] += results[pcvl.BasicState([int(mode in modes) for mode in range(6)])]
    ours = run.model.network.circuit(phases).detach()
    np.testing.assert_allclose(outputs / outputs.sum(), ours, atol=1e-5)
    drawing = ElementTree.parse(tmp_path / "circuit.svg").getroot()
    assert "".join(drawing.itertext()).count("x4") == 3


def test_only_an_unchanged_export_is_replaced(tmp_path):
    out = tmp_path / "out"
    first, second = (
        train(tmp_path / str(seed), WINE.data, WINE.target, seed=seed) for seed in (0, 1)
    )
    export(first, "merlin", out)
    (out / "notes.txt").write_text("mine")
    ours = exported(second, out)["predict_proba"](WINE.data)
    np.testing.assert_allclose(ours, second.predict_proba(WINE.data), atol=1e-4)
    (out / "model.py").write_text("# my own work")
    before = {path: path.read_bytes() for path in out.iterdir()}
    assert "model.py exists" in refused("export", first.path, "--to=merlin", "--out", out)
    assert {path: path.read_bytes() for path in out.iterdir()} == before
    assert "in the way" in refused("export", first.path, "--to=merlin", "--out", out / "notes.txt")
    assert "Did you mean 'merlin'" in refused("export", first.path, "--to=merln", "--out", out)
    (first.path / "result.json").unlink()
    assert "no trained model" in refused("export", first.path, "--to=perceval", "--out", out)
