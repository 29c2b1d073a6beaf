"""The `probe` command. Like `commands`, it imports nothing heavy."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from biasvar.cli import options
from biasvar.cli.options import Common, Count, Data, Flag, Format, TablePath, Words
from biasvar.cli.request import Request
from biasvar.errors import BiasvarError

NO_OPTION = Parameter(parse=False)
Files = Annotated[list[Path], options.REPEATED]


@dataclass(frozen=True, kw_only=True)
class TextFormat(Format):
    text: Annotated[list[str], NO_OPTION] = field(default_factory=list)  # --text names the texts


@Parameter(name="*", group=options.MODEL)
@dataclass(frozen=True, kw_only=True)
class Source:
    model: str | None = None
    """A Hugging Face model's name or folder."""
    activations: Path | None = None
    """In place of a model: a .npy file of (rows, layers, width) or (rows, width)."""
    lengths: str | None = None
    """With --activations of every token, one text after another: the column that counts them."""
    transfer_activations: Files = field(default_factory=list)
    """With --activations: the .npy file of each --transfer table, in the same order."""
    layers: Words = field(default_factory=list)
    """The layers to search, such as 8,12,16 or 8..20. 0 is the embedding. By default all."""
    pooling: Literal["last", "mean", "none"] = "last"
    """Read the last token, or the mean over the tokens. none probes every token, by its text."""
    chat: Flag = False
    """Give each text as a user's message, through the model's chat template."""
    skip_markers: Flag = False
    """Don't read start, end and template tokens."""
    batch_size: Count = None
    """The most texts in a batch. By default it follows their length."""
    device: str = "auto"
    """Such as cpu or cuda:1. auto is a GPU, if there is one."""
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """auto is float32 on a CPU, and that of the weights on a GPU."""


@Parameter(name="*", group=options.COLUMNS)
@dataclass(frozen=True, kw_only=True)
class Examples(Common, Data):
    text: str | None = None
    """The column of texts for --model to read."""
    groups: str | None = None
    """A column that related rows share, such as a statement and its negation."""
    topics: str | None = None
    """A column with 2 to 10 values. Each is left out in turn, as so few --groups are too."""
    transfer: Files = field(default_factory=list)
    """Another table with the same columns, to try every layer's probe on. Repeatable."""
    test: Annotated[None, NO_OPTION] = None
    horizon: Annotated[None, NO_OPTION] = None
    gap: Annotated[None, NO_OPTION] = None
    folds: Annotated[None, NO_OPTION] = None
    format: TextFormat = TextFormat()
    source: Source = Source()


def probe(table: TablePath, /, *, examples: Examples) -> Request:
    """Find a linear probe on a language model's activations that holds on new texts."""
    source = examples.source
    if source.activations is None and not (source.model and examples.text):
        raise BiasvarError("Give --model NAME with --text COLUMN, or --activations FILE.npy.")
    if source.activations and source.model:
        raise BiasvarError("Give --model or --activations, not both.")
    if source.lengths and not source.activations:
        raise BiasvarError("--lengths is for --activations. With --model, give --pooling none.")
    if source.activations and source.pooling == "none" and not source.lengths:
        raise BiasvarError("Stored tokens need --lengths COLUMN, with each text's number of them.")
    if len(source.transfer_activations) != len(examples.transfer) * bool(source.activations):
        raise BiasvarError(
            "With --activations, each --transfer TABLE needs one --transfer-activations FILE.npy. "
            "With --model, it needs none."
        )
    from biasvar.cli.probe_tables import on_tables

    inputs = [table, *examples.transfer, source.activations, *source.transfer_activations]
    return Request(partial(on_tables, table, examples), examples.output, inputs + examples.inputs())
