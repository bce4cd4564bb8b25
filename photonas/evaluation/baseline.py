"""Did the circuit help? The run's model against its controls, seed by seed and row by row."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

from photonas.errors import InputError, PhotonasError
from photonas.evaluation import controls
from photonas.evaluation.analysis import Analysis, Fit
from photonas.evaluation.verdict import LABELS, conclude, interference, rivals
from photonas.execution.dispatcher import Dispatcher
from photonas.execution.interface import Workers
from photonas.execution.sharing import side_by_side
from photonas.families.photonic import Photonic
from photonas.progress import Progress
from photonas.runs.trials import front


def analyse(analysis: Analysis) -> dict[str, Any]:
    run, session, result = analysis.run, analysis.session, analysis.run.finished()
    setup, parts, own = session.setup, session.parts, run.settings.family
    if not parts.test_blocks.any():
        raise InputError(f"The test rows of {run.path} are one group, so no interval can be given.")
    count = analysis.seeds if setup.family.has_epochs else 1  # one fit has no luck in it
    seeds = [(run.settings.seed + step) % 2**32 for step in range(count)]
    model = cast(Photonic, setup.candidate(result.genome))
    searches, standard = _searches_and_standard_models(analysis, model)
    jobs = {own: [analysis.job(model, seed) for seed in seeds]}
    jobs |= controls.jobs(session, model, result.parameters, result.final_epochs, searches, seeds)

    title = f"Baseline: {len(jobs)} models, {len(seeds)} seeds each"
    trained = iter(analysis.train(title, [job for group in jobs.values() for job in group]))
    fits = {name: [next(trained) for _ in seeds] for name in jobs}
    fits |= {name: [fit] for name, fit in standard.items()}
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


def _searches_and_standard_models(
    analysis: Analysis, model: Photonic
) -> tuple[dict[str, controls.Search], dict[str, Fit]]:
    """Side by side, since each alone would leave workers idle."""
    run, session, result = analysis.run, analysis.session, analysis.run.finished()
    own = replace(session.setup, plan=session.setup.plan.with_budgets(result.cuts))
    setups = dict(controls.setups_to_search(own, model, result.parameters, run.searched))
    names = [*controls.standard_models(own), *setups]
    found: dict[str, Any] = {}

    def make(name: str, workers: Workers) -> None:
        dispatcher = Dispatcher(workers, failure=run.folder.failure)
        # Only one task at a time can show its progress.
        progress = session.progress if name == names[-1] else Progress(False)
        its = replace(session, dispatcher=dispatcher, progress=progress)
        if name in setups:
            journal, work = run.folder.analysis / f"{name}.log", analysis.work / name
            found[name] = controls.search(replace(its, setup=setups[name]), journal, work)
        else:
            found[name] = analysis.once(name, controls.fit_standard_model, its, name)

    session.progress.say(f"Baseline: {'; '.join(LABELS[name] for name in names)}")
    side_by_side(session.dispatcher.workers, [partial(make, name) for name in names])
    return {n: found[n] for n in setups}, {n: found[n] for n in names if n not in setups}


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
    return lead.to_json()


def _against_the_constant(analysis: Analysis, own: list[Fit]) -> dict[str, Any]:
    setup, targets = analysis.session.setup, analysis.session.parts.test.y
    answers = setup.task.constant_answers(targets)
    best = max(answers, key=lambda answer: setup.metric.fitness(targets, answer))
    return _lead(analysis, own, [Fit(best)])


def _notes(analysis: Analysis, models: dict[str, dict[str, Any]]) -> list[str]:
    notes, train = [], analysis.session.parts.train
    if "searched" not in models:
        notes.append("This run trained one genome, so there is no classical search to match.")
    notes += controls.limit_notes(models, len(train), train[:1].X.size)
    if not analysis.session.setup.qpu.ideal:
        notes.append("The circuits are trained and scored under the device's noise.")
    return notes
