"""The runs that are to be trained."""

from __future__ import annotations

from functools import partial

from biasvar.report import canvas, words
from biasvar.report.summary import BLUE, NEXT, SKY, Grid, Section, Summary
from biasvar.report.view import Call, Chart, View
from biasvar.results.plan import Plan


def _cost(result: Plan) -> str:
    whole = sum(len(run.train) for run in result.runs) / result.run.rows
    return f"Together they train on {whole:.1f} times your {result.run.rows:,} rows."


def summary(result: Plan) -> Summary:
    lines = [
        (str(i), f"{len(r.train):,}", f"{len(r.predict):,}") for i, r in enumerate(result.runs)
    ]
    large = words.listed([str(i) for i, run in enumerate(result.runs) if run.takes_variants], 6)
    step = "For each of plan.runs, train a new model on its train with its seed, and predict its "
    step += "predict. Then call plan.diagnose with the list of those predictions."
    if result.run.command:
        step = "Train each run as README.txt in the folder says. Then run biasvar collect on it."
    variants = f"To measure a change to the model, train it on one or more of the runs {large} too."
    return Summary(
        verdict=f"A plan of {len(result.runs)} runs.",
        answer=[_cost(result)],
        next_step=step,
        sections=[
            Section("Runs", grid=Grid(("run", "rows to train on", "rows to predict"), lines)),
            Section(NEXT, [step, variants]),
        ],
        basis="Nothing has been trained yet.",
    )


def _sizes(result: Plan, ax: canvas.Axes) -> str:
    shown = result.runs[: canvas.MOST_BARS]
    canvas.rows(ax, [f"run {i}" for i in range(len(shown))], [f"{len(r.train):,}" for r in shown])
    for i, run in enumerate(shown):
        canvas.bar(ax, i, len(run.train), BLUE if run.takes_variants else SKY)
    canvas.name_axes(ax, "rows to train on")
    return f"{_cost(result)} Variants are measured on the darker ones."


def charts(result: Plan) -> dict[str, Chart]:
    return {"runs": Chart("The size of each run", partial(_sizes, result))}


VIEW = View(Plan, summary, charts, calls={"plan": Call("Planned runs", inputs=["y"])})
