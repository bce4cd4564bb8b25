"""Did the circuit help? The run's model against its controls, seed by seed and row by row."""

from dataclasses import replace
from typing import Any, cast

from photonas.errors import InputError, PhotonasError
from photonas.evaluation import boosting, controls, svm
from photonas.evaluation.analysis import Analysis, Fit
from photonas.evaluation.verdict import LABELS, conclude, interference, rivals
from photonas.families.hybrid import Frozen, Hybrid
from photonas.families.job import Job
from photonas.families.photonic import Photonic
from photonas.runs.trials import front


def analyse(analysis: Analysis) -> dict[str, Any]:
    run, session, result = analysis.run, analysis.session, analysis.run.finished()
    setup, parts, own = session.setup, session.parts, run.settings.family
    if not parts.test_blocks.any():
        raise InputError(f"The test rows of {run.path} are one group, so no interval can be given.")
    count = analysis.seeds if setup.family.has_epochs else 1  # one fit has no luck in it
    seeds = [(run.settings.seed + step) % 2**32 for step in range(count)]
    model = cast(Photonic, setup.candidate(result.genome))
    searches = controls.search_all(analysis, model)
    jobs = _jobs(analysis, model, searches, seeds)

    title = f"Baseline: {len(jobs)} models, {len(seeds)} seeds each"
    trained = iter(analysis.train(title, [job for group in jobs.values() for job in group]))
    fits = {name: [next(trained) for _ in seeds] for name in jobs}
    fits |= {name: [fit] for name, fit in _standard_models(analysis).items()}
    notes = _drop_failures(fits, own)
    models = {name: _model(analysis, name, fits) for name in (own, *LABELS) if name in fits}
    for name in searches.keys() & models.keys():
        winner = searches[name].winner
        models[name] |= {"genome": dict(winner.genome), "fitness": winner.fitness}
    fronts = {}
    if run.searched:
        studies = {own: run.study, "searched": searches["searched"].study}
        for name, study in studies.items():
            points = front(study, "parameters")
            fronts[name] = [(each.user_attrs["parameters"], each.values[0]) for each in points]

    constant = _against_the_constant(analysis, fits[own])
    verdict, summary = conclude(own, models | {"constant": constant}, setup.metric)
    interfered, sentence = interference(models, setup.metric, result.photons)
    return {
        "summary": summary,
        "verdict": verdict,
        "interference": interfered,
        "interference_summary": sentence,
        "metric": result.metric,
        "constant_score": result.constant_score,
        "seeds": seeds,
        "test_size": len(parts.test),
        "notes": notes + _notes(analysis, models),
        "models": models,
        "fronts": fronts,
    }


def _jobs(
    analysis: Analysis, model: Photonic, searches: dict[str, controls.Search], seeds: list[int]
) -> dict[str, list[Job]]:
    problem, result = analysis.session.setup.problem, analysis.run.finished()
    candidates: dict[str, Any] = {analysis.run.settings.family: model}
    if isinstance(model, Hybrid):
        candidates["classical"] = controls.matched_classical(model, result.parameters, problem)
        candidates["frozen"] = Frozen(model.genome, problem).under(model.noise)
    if model.circuit and "distinguishable" not in searches:
        native = type(model)(model.genome, replace(problem, simulator="native"))
        candidates["distinguishable"] = native.under(replace(model.noise, hom=0.0))
    jobs = {name: [analysis.job(each, seed) for seed in seeds] for name, each in candidates.items()}
    for name, search in searches.items():
        jobs[name] = [analysis.job(search.candidate, seed, search.winner.epochs) for seed in seeds]
    return jobs


def _standard_models(analysis: Analysis) -> dict[str, Fit]:
    """Trees have no size to compare, so a run with a limit on it goes without them."""
    session, settings = analysis.session, analysis.run.settings
    parts, setup, fits = session.parts, session.setup, {}
    arguments = parts.train, parts.splitter, parts.test, setup.task, setup.metric, settings.seed
    wanted = {"svm": svm.fit} | ({} if settings.max_parameters else {"boosting": boosting.fit})
    for name, fit in wanted.items():
        session.progress.say(f"Baseline: {LABELS[name]}")
        fits[name] = analysis.once(name, session.dispatcher.call, fit, *arguments)
    return fits


def _drop_failures(fits: dict[str, list[Fit]], own: str) -> list[str]:
    """Return a note for each model that is dropped."""
    notes = []
    for name in list(fits):
        if error := next((fit.error for fit in fits[name] if fit.error), None):
            label = LABELS.get(name, name.title())
            if name == own or name in rivals(own):
                raise PhotonasError(f"{label} failed to train, so there is no verdict. {error}")
            notes.append(f"{label} failed to train, and is left out. {error}")
            del fits[name]
    return notes


def _model(analysis: Analysis, name: str, fits: dict[str, list[Fit]]) -> dict[str, Any]:
    own, its = analysis.run.settings.family, fits[name]
    model = {"label": LABELS.get(name, name.title()), "parameters": its[0].parameters}
    model |= analysis.scores(its) | ({} if name == own else _lead(analysis, fits[own], its))
    return model | its[0].notes | {"curves": [fit.curve for fit in its if fit.curve]}


def _lead(analysis: Analysis, own: list[Fit], control: list[Fit]) -> dict[str, Any]:
    setup, parts = analysis.session.setup, analysis.session.parts
    first, second = ([fit.predictions for fit in fits] for fits in (own, control))
    lead = setup.task.difference(setup.metric, parts.test.y, first, second, parts.test_blocks)
    return {"difference": lead.mean, "interval": [lead.low, lead.high], "verdict": lead.verdict}


def _against_the_constant(analysis: Analysis, own: list[Fit]) -> dict[str, Any]:
    setup, targets = analysis.session.setup, analysis.session.parts.test.y
    answers = setup.task.constant_answers(targets)
    best = max(answers, key=lambda answer: setup.metric.fitness(targets, answer))
    return _lead(analysis, own, [Fit(best)])


def _notes(analysis: Analysis, models: dict[str, dict[str, Any]]) -> list[str]:
    notes, train = [], analysis.session.parts.train
    if "searched" not in models:
        notes.append("This run trained one genome, so there is no classical search to match.")
    for name, subject in ("svm", "The SVM was"), ("boosting", "The trees were"):
        if name in models and (used := models[name]["rows"]) < len(train):
            notes.append(f"{subject} fitted on {used:,} of the {len(train):,} training rows.")
    if "boosting" in models and (kept := models["boosting"]["features"]) < train[:1].X.size:
        notes.append(f"The trees were given {kept:,} principal components.")
    if not analysis.session.setup.qpu.ideal:
        notes.append("The circuits are trained and scored under the device's noise.")
    return notes
