"""The dashboard over HTTP, and both it and the report in a browser."""

import json
import os
import shutil
import threading
from contextlib import contextmanager
from http.client import HTTPConnection

import optuna
import pytest
from helpers import refused
from report_runs import CLASSES, FILE, OPTIONS, analysed, copy

import photonas
from photonas.dashboard import open_server
from photonas.evaluation.importance import gene_importance
from photonas.report import write_report
from photonas.runs.journal import open_journal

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
            ask(port, "/api/studies/0/note", "PUT", {"version": version, "body": "mine"})[0] == 204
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


def test_the_report_in_a_browser(browser, folder):
    url = write_report(folder).as_uri()
    with visit(browser, url, url) as page:
        assert page.inner_text("h1") == FILE
        assert "8 trials" in page.inner_text("#search")
        assert set(CLASSES) <= set(page.locator("#figure-confusion text").all_text_contents())
        for width in (1440, 360):
            page.set_viewport_size({"width": width, "height": 900})
            assert (
                page.locator("figure svg:visible").count()
                == len(list((folder / "figures").glob("*.svg")))
                > 12
            )
            assert page.evaluate("document.documentElement.scrollWidth") <= width
