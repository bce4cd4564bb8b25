"""The dashboard over HTTP, and both it and the report in a browser."""

import json
import os
import shutil
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import pairwise

import numpy as np
import optuna
import pytest
from click.testing import CliRunner
from helpers import QUIET, TINY, refused
from report_runs import BRIEF, CLASSES, FILE, OPTIONS, analysed, copy, evaluated

import photonas
from photonas.cli import main
from photonas.dashboard import open_server
from photonas.evaluation import store
from photonas.evaluation.importance import gene_importance
from photonas.evaluation.verdict import conclude
from photonas.report import write_report
from photonas.report.page import render
from photonas.runs.journal import open_journal
from photonas.runs.run import snapshot
from photonas.tasks.intervals import Difference

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def folder(tmp_path_factory, tmp_path):
    return copy(analysed(tmp_path_factory), tmp_path)


@pytest.fixture
def port(folder):
    with open_server(photonas.load(folder), 0) as server:
        assert server.server_address[0] == "127.0.0.1"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server.server_port
        server.shutdown()


def ask(port, path, method="GET", body=None, **headers):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request(
        method, path, body and json.dumps(body), {"Content-Type": "application/json", **headers}
    )
    response = connection.getresponse()
    return response.status, response.read().decode()


def study(port):
    return json.loads(ask(port, "/api/studies/0")[1])


def best_by_generation(port):
    [plot] = study(port)["plotly_graph_objects"]
    return json.loads(plot["graph_object"])["data"][0]["y"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium and os.environ.get("CI") != "true":
        pytest.skip("there is no chromium on PATH")
    assert chromium, "CI needs chromium on PATH"
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@contextmanager
def visit(browser, url, home, width=1440):
    """A page that must log no error, and ask for nothing outside `home`."""
    problems = []
    with browser.new_page(viewport={"width": width, "height": 900}) as page:
        page.on(
            "console", lambda message: message.type == "error" and problems.append(message.text)
        )
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on(
            "request",
            lambda request: (
                request.url.startswith((home, "blob:", "data:")) or problems.append(request.url)
            ),
        )
        page.goto(url)
        yield page
    assert not problems


def test_the_study_has_its_names_curves_plot_and_report(folder, port):
    journal, found = (folder / "study.log").read_bytes(), study(port)
    assert found["objective_names"] == ["validation accuracy"]
    child = found["trials"][-1]
    assert {"generation", "parents", "parameters", "hardware_ms"} <= {
        each["key"] for each in child["user_attrs"]
    }
    assert len(child["intermediate_values"]) == OPTIONS["proxy_epochs"]
    assert max(best_by_generation(port)) == photonas.load(folder).study.best_value
    assert {each["key"] for each in found["user_attrs"]} == {
        "data",
        "winner",
        "winner's rule",
        "test accuracy",
        "constant answer",
    }
    [artifact] = found["artifacts"]
    status, page = ask(port, f"/artifacts/0/{artifact['artifact_id']}")
    assert status == 200 and "Did the circuit help?" in page
    assert (folder / "study.log").read_bytes() == journal


def test_it_follows_a_search_and_keeps_notes(folder, port, tmp_path_factory):
    assert len(best_by_generation(port)) == 2
    data, options = analysed(tmp_path_factory).parent / FILE, OPTIONS | {"generations": 4}
    search = threading.Thread(
        target=photonas.search, args=[data], kwargs={"out": folder, **options}
    )
    search.start()
    version = 0
    while search.is_alive() or not version:
        version += 1
        assert (
            ask(port, "/api/studies/0/note", "PUT", {"version": version, "body": "mine"})[0] == 200
        )
        search.join(0.05)
    assert len(best_by_generation(port)) == 4
    assert study(port)["note"]["body"] == "mine"
    assert len(photonas.load(folder).study.trials) == 16
    assert "16 trials" in ask(port, "/report")[1]


def test_it_shows_the_reports_importances(folder, port, monkeypatch):
    monkeypatch.setattr("photonas.evaluation.importance.SPARE_CANDIDATES", 1)
    run = photonas.load(folder)
    writable = optuna.load_study(study_name=None, storage=open_journal(folder / "study.log"))
    for trial in run.study.trials * 2:  # the same genomes again, with a little noise
        trial.user_attrs.pop("repeat_of", None)
        trial.value += 0.001
        writable.add_trial(trial)
    [bars] = json.loads(ask(port, "/api/studies/0/param_importances")[1])["param_importances"]
    expected = [(name, effect.share) for name, effect in gene_importance(run.study.trials).items()]
    assert [(bar["name"], bar["importance"]) for bar in bars] == expected


def test_it_does_not_lose_the_study_or_answer_under_another_name(folder, port):
    assert ask(port, "/api/studies/0", "DELETE")[0] == 403
    assert ask(port, "/api/studies/0/rename", "POST", {"study_name": "other"})[0] == 403
    assert ask(port, "/api/studies", Host="example.invalid")[0] == 403
    assert len(photonas.load(folder).study.trials) == 8


def test_a_run_that_is_made_again_is_not_mixed_with_the_old_one(folder, port, tmp_path_factory):
    assert len(study(port)["trials"]) == 8
    shutil.rmtree(folder)
    assert "has been deleted" in ask(port, "/api/studies/0?after=8")[1] and not folder.exists()
    data = analysed(tmp_path_factory).parent / FILE
    run = photonas.search(data, out=folder, **TINY | QUIET | {"generations": 3, "finalists": 3})
    assert "Reload the page" in ask(port, "/api/studies/0?after=8")[1]
    assert ask(port, "/api/studies/0/note", "PUT", {"version": 1, "body": "old"})[0] == 410
    assert ask(port, "/dashboard/studies/0")[0] == 302
    assert [
        each["study_id"] for each in json.loads(ask(port, "/api/studies")[1])["study_summaries"]
    ] == [1]
    found = json.loads(ask(port, "/api/studies/1")[1])
    assert [each["values"] for each in found["trials"]] == [
        each.values for each in run.study.trials
    ]

    # Its finalists, whichever of them is saved.
    result, other = run.result, run.result["finalists"][-1]["trial"]
    attributes = {each["key"]: each["value"] for each in found["user_attrs"]}
    assert f"trial {result['trial']}," in attributes["finalist 01"]
    assert "half the loss" in attributes["winner's rule"]
    assert "How the winner was chosen" in ask(port, "/report")[1] and other != result["trial"]
    for trial in (other, result["trial"]):
        (folder / "result.json").write_text(json.dumps(result | {"trial": trial}))
        assert [best["number"] for best in study(port)["best_trials"]] == [trial]


def test_ctrl_c_is_how_it_ends(folder, monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr("photonas.dashboard._Server.serve_forever", interrupt)
    done = CliRunner().invoke(main, ["dashboard", str(folder), "--port=0"])
    assert (done.exit_code, done.stderr) == (0, "")


def test_a_port_in_use_and_a_damaged_journal(folder, port):
    assert f"Cannot listen on port {port}" in refused("dashboard", folder, f"--port={port}")
    (folder / "study.log").write_bytes(b"not json\n{}\n")
    assert "study.log is damaged" in refused("dashboard", folder, f"--port={port}")


def test_the_dashboard_in_a_browser(browser, port):
    home = f"http://127.0.0.1:{port}/"
    with visit(browser, home, home) as page:
        page.locator(".js-plotly-plot", has_text="Convergence").locator(".point").first.wait_for()
        page.get_by_text("report.html").wait_for()
        page.locator(".js-plotly-plot", has_text="validation accuracy").nth(1).wait_for()
        page.locator('a[href$="/trials"]').click()
        page.get_by_text("Trial 7", exact=True).click()
        page.get_by_text("hardware_ms").wait_for()


@pytest.mark.slow
def test_a_note_is_saved_twice_in_a_browser(browser, port):
    home = f"http://127.0.0.1:{port}/"
    with visit(browser, f"{home}dashboard/studies/0/note", home) as page:
        for text in ("first", "second"):
            page.get_by_test_id("EditIcon").click()
            page.locator("textarea").first.fill(text)
            page.get_by_role("button", name="Save").click()
            page.get_by_role("button", name="Save").wait_for(state="detached")
            assert study(port)["note"]["body"] == text


def fits(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    return page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.slow
def test_thirty_long_class_names_in_a_browser(browser, tmp_path):
    names = [
        f"Invasive ductal carcinoma, stage {n:02}, of the upper left quadrant" for n in range(30)
    ]
    y = np.arange(450) % 30
    X = np.c_[y % 6, y // 6] + np.random.default_rng(0).normal(size=(450, 2)) / 3
    data = photonas.Dataset(X, np.array(names)[y])
    run = photonas.search(data, family="rbf", out=tmp_path, **BRIEF, **QUIET)
    url = write_report(run).as_uri()
    with visit(browser, url, url) as page:
        assert page.locator("#classes .name").all_inner_texts() == names
        for width in (1440, 360):
            assert fits(page, width)
            frame = page.locator("#figure-confusion svg").bounding_box()
            texts = page.locator("#figure-confusion text").evaluate_all(
                "all => all.map(each => [each.textContent, each.getBoundingClientRect().toJSON()])"
            )
            labels = [(text, box) for text, box in texts if "carcinoma" in text]
            assert [text.split(" ", 1)[1] for text, _ in labels] == names
            assert all(box["left"] >= frame["x"] and box["height"] >= 8 for _, box in labels)
            assert all(a["bottom"] <= b["top"] for (_, a), (_, b) in pairwise(labels))
        counts = [int(text) for text, _ in texts if text.isdigit()]
        assert sum(counts) == run.result["test_size"] + 1  # the scale runs from 0 to 1


@pytest.mark.parametrize(
    "lead, word, opening",
    [(0.2, "Yes", "helped"), (-0.2, "No", "did not help"), (0.0, "Not measurably", "from noise")],
)
def test_each_verdict_in_a_browser(browser, folder, lead, word, opening):
    run = snapshot(folder)
    baseline, made_up = store.current(run, "baseline"), Difference(lead, lead - 0.1, lead + 0.1)
    for control in list(baseline["models"].values())[1:]:
        control |= made_up.to_json()
    baseline["verdict"], baseline["summary"] = conclude("hybrid", baseline["models"], run.metric)
    store.save(run, "baseline", baseline)
    (folder / "report.html").write_text(render(run).html, "utf-8")
    url = (folder / "report.html").as_uri()
    with visit(browser, url, url) as page:
        assert page.inner_text("#verdict .big") == word and opening in page.inner_text("#verdict")
        cards = page.locator("#answer .card").all()
        assert [card.get_attribute("id") for card in cards] == ["accuracy", "verdict", "fit"]
        assert all((box := card.bounding_box())["y"] + box["height"] < 700 for card in cards)
        assert fits(page, 360)


@pytest.mark.slow
def test_an_evaluation_in_a_browser(browser, tmp_path_factory, tmp_path):
    url = write_report(copy(evaluated(tmp_path_factory), tmp_path)).as_uri()
    with visit(browser, url, url) as page:
        assert page.inner_text("h1") == FILE
        assert page.locator("#classes .name").all_inner_texts() == CLASSES
        assert page.locator("#scores tr").count() == 9
        assert fits(page, 1440) and fits(page, 360)


def test_the_report_in_a_browser(browser, folder):
    url = write_report(folder).as_uri()
    with visit(browser, url, url) as page:
        assert page.inner_text("h1") == FILE
        assert "8 trials" in page.inner_text("#search")
        assert set(CLASSES) <= set(page.locator("#figure-confusion text").all_text_contents())
        for width in (1440, 360):
            assert fits(page, width)
            assert (
                page.locator("figure svg:visible").count()
                == len(list((folder / "figures").glob("*.svg")))
                > 12
            )
