"""The commands. Each turns its arguments into a `Request`; the docstrings are the help."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators

import biasvar as bv
from biasvar.cli import options
from biasvar.cli.options import STUDY, Common, Count, Flag, Model, OnTable, Output, TablePath, Words
from biasvar.cli.request import Request
from biasvar.cli.sources import file_of, is_source
from biasvar.cli.values import parse_settings, parse_values
from biasvar.errors import BiasvarError

Loss = Annotated[float | None, Parameter(group=STUDY, validator=validators.Number(gte=0))]
Score = Annotated[float | None, Parameter(group=STUDY)]
Noise = Annotated[Loss, Parameter(help="The loss of the best possible model, if you know it.")]
PARAM = Parameter(group=STUDY, help="The parameter to vary, such as max_depth.")
VALUES = Parameter(
    group=STUDY,
    consume_multiple=True,
    json_list=False,
    help="Its values: 1,2,4,None, or whole numbers as 1..10, or steps by a factor as 2..256x2.",
)
NONE = (None, None)
COMPARED = ("linear", "knn", "tree", "forest", "boosting", "lightgbm")


def demo(*, output: Output = options.NO_FILES) -> Request:
    """Diagnose a model on data that scikit-learn ships, and write biasvar-demo.html."""
    from biasvar.cli import studies

    return Request(studies.demo, replace(output, html=output.html or Path("biasvar-demo.html")))


def diagnose(
    table: TablePath,
    /,
    *,
    target_loss: Loss = None,
    target_score: Score = None,
    noise: Noise = None,
    remedy: Annotated[Words | None, Parameter(group=STUDY)] = None,
    own_family: Annotated[Flag, Parameter(group=STUDY)] = False,
    given: OnTable,
) -> Request:
    """Say why a model errs on a table, and measure what would fix it.

    Args:
        target_loss: The loss that would be good enough.
        target_score: With --scoring, the same as a score, such as an AUC of 0.9.
        remedy: An idea of your own to race, as a model and any settings: "tree max_depth=3".
            Repeatable.
        own_family: Try no other kind of model than yours.
    """
    keywords = one_target(target_loss, target_score) | {"other_families": not own_family}
    keywords["noise"] = "estimate" if noise is None else noise
    ideas = list(dict.fromkeys(remedy or ()))

    def study(model: Any, *others: Any, **more: Any) -> Any:
        return bv.diagnose(
            model, remedies=dict(zip(ideas, others, strict=True)), **keywords, **more
        )

    if not (given.running.scheduler or any(map(is_source, [given.model.model, *ideas]))):
        _start_workers(given.running.jobs)
    request = _on_table(study, table, given, ideas=ideas)
    return replace(request, has_target=(target_loss, target_score) != NONE, has_rows=True)


def decompose(table: TablePath, /, *, noise: Noise = None, given: OnTable) -> Request:
    """Split a model's loss into variance and bias plus noise."""
    return replace(_on_table(partial(bv.decompose, noise=noise), table, given), has_rows=True)


def sweep(
    table: TablePath,
    /,
    *,
    param: Annotated[str, PARAM],
    values: Annotated[list[str], VALUES],
    given: OnTable,
) -> Request:
    """Show bias and variance at each value of a parameter, and find the best."""
    return _on_table(_sweep(param, values), table, given, [_spec(given.model, param)])


def curve(
    table: TablePath,
    /,
    *,
    sizes: Annotated[list[str] | None, Parameter(group=STUDY, consume_multiple=True)] = None,
    target_loss: Loss = None,
    target_score: Score = None,
    given: OnTable,
) -> Request:
    """Show the loss against the number of rows, and forecast what more would bring.

    Args:
        sizes: The numbers of training rows to measure at, such as 100,200,400 or 50..3200x2.
        target_loss: Also say how many rows this loss needs.
        target_score: With --scoring, the same for a score, such as an AUC of 0.9.
    """
    parsed = parse_values(sizes, "--sizes") if sizes else None
    study = partial(bv.learning_curve, sizes=parsed, **one_target(target_loss, target_score))
    return replace(_on_table(study, table, given), has_target=(target_loss, target_score) != NONE)


@dataclass(frozen=True, kw_only=True)
class Models(Model):
    model: Words = field(default_factory=list)  # type: ignore[assignment]
    """A model, such as forest or 'tree max_depth=3'. Repeatable; by default all but mlp."""


@dataclass(frozen=True, kw_only=True)
class Compared(OnTable):
    model: Models = Models()


def compare(table: TablePath, /, *, given: Compared) -> Request:
    """Measure several models on the same rows."""
    names = list(dict.fromkeys(given.model.model or COMPARED))
    if len(names) < 2:
        raise BiasvarError("compare needs two models or more, as in --model tree --model forest.")

    def study(*models: Any, **keywords: Any) -> Any:
        return bv.compare(dict(zip(names, models, strict=True)), **keywords)

    return _on_table(study, table, given, names)


def simulate(
    world: Annotated[str, Parameter(group=STUDY)] = "sine_trend",
    *,
    rows: Annotated[Count, Parameter(group=STUDY)] = None,
    param: Annotated[str | None, PARAM] = None,
    values: Annotated[list[str] | None, VALUES] = None,
    model: Model = options.ANY_MODEL,
    given: Common = options.ANY_COMMON,
) -> Request:
    """Measure bias, variance and noise in a world with a known truth; or sweep in one.

    Args:
        world: sine_trend, friedman, linear, logistic, circle, blobs, or your own as file.py:name.
        rows: The rows in each training set.
    """
    from biasvar.cli import studies

    if (param is None) != (values is None):
        raise BiasvarError("A sweep needs both: --param NAME and --values 1,2,4.")
    study = partial(bv.simulate if param is None else _sweep(param, values or ()), n=rows)
    model = replace(model, model=_spec(model, param))
    make = partial(studies.on_world, study, world, model, given.running)
    return Request(make, given.output, [file_of(world), file_of(model.model), *given.inputs()])


def report(result: Path, /, *, output: Output = options.NO_FILES) -> Request:
    """Show a saved result again, or turn it into a page or JSON.

    Args:
        result: A file that --save wrote.
    """
    return Request(partial(bv.load, result), output, [result], has_target=True, is_repeatable=False)


def one_target(loss: float | None, score: float | None) -> dict[str, Any]:
    if loss is not None and score is not None:
        raise BiasvarError("Give --target-loss or --target-score, but not both.")
    return {"target_loss": loss, "target_score": score}


def _start_workers(jobs: int) -> None:
    """They load while this process does. A user's own code would change the path that they need."""
    from joblib import effective_n_jobs

    from biasvar.engines.executors import start_early

    if jobs and (cores := effective_n_jobs(jobs)) > 1:
        start_early(cores)


def _spec(model: Model, param: str | None = None) -> str:
    from biasvar.models.builtin import default_model

    return model.model or default_model([*parse_settings(model.settings), *filter(None, [param])])


def _sweep(param: str, values: Sequence[str]) -> Callable[..., Any]:
    return partial(bv.sweep, param=param, values=parse_values(values, "--values"))


def _on_table(
    study: Callable[..., Any],
    table: Path,
    given: OnTable,
    specs: Sequence[str] = (),
    ideas: Sequence[str] = (),
) -> Request:
    from biasvar.cli import studies

    specs = specs or [_spec(given.model)]
    inputs = [table, given.test, *map(file_of, (*specs, *ideas)), *given.inputs()]
    make = partial(studies.on_table, study, table, given, specs, ideas)
    return Request(make, given.output, inputs)
