"""The options that commands share, each declared once."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter, validators

from biasvar.cli.sources import file_of

COLUMNS, MODEL, STUDY, FILE, RUNNING, OUTPUT = (
    Group.create_ordered(name)
    for name in ("Data", "Model", "Study", "Reading the file", "Running", "Output")
)
Count = Annotated[int | None, Parameter(validator=validators.Number(gte=1))]
Seed = Annotated[int, Parameter(validator=validators.Number(gte=0))]
Flag = Annotated[bool, Parameter(show_default=False)]
REPEATED = Parameter(show_default=False, json_list=False)
Words = Annotated[list[str], REPEATED]


@Parameter(name="*", group=FILE)
@dataclass(frozen=True, kw_only=True)
class Format:
    sheet: str | None = None
    """The workbook's sheet. By default the largest."""
    no_header: Flag = False
    """The columns have no names. Name them by position, from 0."""
    header_line: Count = None
    """The line that holds the names, where it is not found."""
    missing: Words = field(default_factory=list)
    """One more spelling of a missing value, such as -999. Repeatable."""
    text: Words = field(default_factory=list)
    """A column to keep as labels, exactly as written. Repeatable."""
    decimal: Annotated[Literal[".", ","] | None, Parameter(show_choices=False)] = None
    """The decimal mark, '.' or ',', where the numbers don't show it."""
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    """The order within dates, where they don't show it."""


@Parameter(name="*", group=COLUMNS)
@dataclass(frozen=True, kw_only=True)
class Data:
    target: str
    """The column to predict."""
    drop: Words = field(default_factory=list)
    """A column that is no feature. Repeatable."""
    groups: str | None = None
    """A column, such as a patient's id, whose rows must stay on one side of every split."""
    time: str | None = None
    """A column of dates or numbers. Stretches of the latest rows are predicted from their past."""
    horizon: str | None = None
    """With --time: how far ahead each stretch reaches, as rows or as a span such as 7D."""
    gap: str | None = None
    """With --time: how much is left out before each stretch, in the same form."""
    folds: Annotated[int | None, Parameter(validator=validators.Number(gte=2))] = None
    """Measure on this many folds, as scikit-learn's cv=K does, and at their size."""
    weights: str | None = None
    """A column with each row's weight."""
    task: Literal["regression", "classification"] | None = None
    """By default it follows the model, the loss, the metric or the target."""
    test: Path | None = None
    """A second table to measure on, with the same columns."""
    rows: Count = None
    """Use a random sample of this many rows. With --time it is drawn from all the dates."""
    format: Format = Format()

    def roles(self) -> dict[str, str | None]:
        """The columns that the options name."""
        return {role: getattr(self, role) for role in ("target", "groups", "time", "weights")}


@Parameter(name="*", group=MODEL)
@dataclass(frozen=True, kw_only=True)
class Model:
    model: str = ""
    """lightgbm (the default), boosting, forest, tree, knn, linear, mlp, package.module:name,
    file.py:name or x.joblib."""
    settings: Annotated[Words, Parameter(name="--set")] = field(default_factory=list)
    """A parameter of the model as NAME=VALUE, such as max_depth=4. Repeatable."""


@Parameter(name="*", group=STUDY)
@dataclass(frozen=True, kw_only=True)
class Judging:
    loss: Annotated[str, Parameter(group=STUDY)] = "auto"
    """squared, absolute, poisson, log, brier or zero_one. auto is what the model was built for."""
    scoring: Annotated[str | None, Parameter(group=STUDY)] = None
    """A metric in place of --loss: a scikit-learn name such as roc_auc or f1, or file.py:name."""
    positive: Annotated[str | None, Parameter(group=STUDY)] = None
    """The class that a metric such as f1 is about. By default 1, or else the rarer of the two."""


@Parameter(name="*", group=RUNNING)
@dataclass(frozen=True, kw_only=True)
class Running(Judging):
    fits: Count = None
    """The most fits to spend on a model's terms; on a world, the number of training sets."""
    budget: Count = None
    """The most trainings of your model and its variants, in all."""
    max_time: Annotated[float | None, Parameter(validator=validators.Number(gt=0))] = None
    """Seconds. What is finished by then is the result."""
    seed: Seed = 0
    """The same seed gives the same numbers."""
    jobs: int = -1
    """How many cores to use; -1 is all."""
    cache: Path | None = None
    """A folder that keeps finished fits, so that a stopped run goes on."""
    scheduler: str | None = None
    """The address of a Dask scheduler to run the fits on."""
    no_shortcuts: Flag = False
    """Make every fit an ordinary one, even where fits of a known model could share their work."""


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class Output:
    html: Path | None = None
    """Write the report as one page."""
    json: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None
    """Write the result as JSON; with - it is all that goes to standard output."""
    save: Path | None = None
    """Save the result, for `biasvar report` and biasvar.load."""
    show_features: Flag = False
    """Show on the page the features of the rows that err most."""
    anyway: Flag = False
    """Give the verdict although a warning says that the data leak."""
    fail_on: Annotated[list[Literal["warning", "target"]], REPEATED] = field(default_factory=list)
    """Exit with status 3 if there is a warning, or if the target is not met. Repeatable."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Common:
    """The options of every command that runs a study."""

    running: Running = Running()
    output: Output = Output()

    def inputs(self) -> list[Path | None]:
        """What these options name, which no output may overwrite."""
        return [self.running.cache, file_of(self.running.scoring or "")]


@Parameter(name="*", group=COLUMNS)
@dataclass(frozen=True, kw_only=True)
class OnTable(Common, Data):
    model: Model = Model()


TablePath = Annotated[
    Path,
    Parameter(
        group=COLUMNS, help="A CSV, TSV, whitespace table, workbook, Parquet, ARFF or JSON file."
    ),
]
# What a command gets when none of a group's options is given.
ANY_MODEL, ANY_COMMON, ANY_JUDGING, NO_FILES = Model(), Common(), Judging(), Output()
