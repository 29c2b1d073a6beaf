"""One vector for each text or token, and each layer, of a Hugging Face model."""

from __future__ import annotations

import functools
import hashlib
import warnings
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from biasvar.data.fingerprint import UnreadableError
from biasvar.engines.cache import Cache
from biasvar.engines.progress import Progress
from biasvar.errors import BiasvarError, BiasvarWarning
from biasvar.probes.ragged import TokenActivations
from biasvar.probes.tokens import Text, Tokens, check_texts, describe, encode
from biasvar.studies.options import check_count

if TYPE_CHECKING:
    from biasvar.probes.network import Network

CPU_TOKENS, GPU_TOKENS = 512, 4_096  # in a batch: enough to keep the processor busy
MOST_PADDING = 0.1  # of a batch's tokens


class Activations(np.ndarray):
    """A float32 array `(texts, layers, width)` that says where it came from.

    Picking texts keeps the attributes. Anything else gives a plain array, or leaves them `None`.
    """

    layers: tuple[int, ...] | None = None
    """The model's number for each layer, where 0 is the embedding."""
    tokens: str | None = None
    """Which tokens were read, as a sentence."""

    def __getitem__(self, key: Any) -> Any:
        part = np.asarray(self)[key]
        if isinstance(key, tuple) or part.shape[1:] != self.shape[1:] or part.ndim != 3:
            return part
        part = part.view(Activations)
        vars(part).update(vars(self))
        return part

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)


def activations(
    model: Any,
    texts: Iterable[Text],
    *,
    pooling: Literal["last", "mean", "none"] = "last",
    layers: int | Iterable[int] | None = None,
    batch_size: int | None = None,
    cache: str | PathLike[str] | None = None,
    skip_markers: bool = False,
    tokenizer: Any = None,
    device: str = "auto",
    dtype: str = "auto",
    progress: bool | None = None,
) -> Any:
    """Run texts through a model, and return `Activations`: float32, `(texts, layers, width)`.

    Args:
        model: A causal or encoder model's name on the Hugging Face Hub, its folder, or the loaded
            model. Of an encoder-decoder, the encoder is read. No remote code is run.
        texts: Strings, or conversations, which go through the model's chat template. A conversation
            is a list of messages such as `{"role": "user", "content": "Hello"}`. A string that
            has been through the template is read as its conversation.
        pooling: The vector of the last token, or the mean over the tokens. `"none"` keeps every
            token's, and returns `TokenActivations`.
        layers: Those to keep, numbered as in `hidden_states`: 0 is the embedding and -1 the last.
        batch_size: The most texts in a batch. By default it follows their length.
        cache: A folder that keeps each finished text, so that a stopped run resumes.
        skip_markers: Leave out start and end tokens. Of a conversation, read only the content of
            its last message.
        tokenizer: Its name, folder or object, where it is not the model's own.
        device: For a model given by name or folder. By default a GPU, if there is one.
        dtype: Likewise. By default float32 on a CPU, and that of the weights on a GPU.
        progress: Whether to show a progress bar; by default, when a person is watching.
    """
    checked = check_texts(texts)
    if pooling not in ("last", "mean", "none"):
        raise BiasvarError(f"pooling is {pooling!r}. Choose 'last', 'mean' or 'none'.")
    if batch_size is not None:
        check_count(batch_size, "batch_size", 1)
    problems: dict[str, None] = {}
    store = None if cache is None else Cache(cache, problems)
    network = load(model, tokenizer, device, dtype)
    coded = encode(network.tokenizer, checked, pooling, skip_markers, network.limits)
    depth, width, can_pad = network.survey(coded[0])
    kept = check_layers(layers, depth)

    lengths = np.array([len(text.read) if pooling == "none" else 1 for text in coded])
    read = TokenActivations(np.empty((lengths.sum(), len(kept), width), np.float32), lengths)
    rows: dict[Tokens, list[int]] = {}  # equal texts run once, and so stay exact copies
    for row, text in enumerate(coded):
        rows.setdefault(text, []).append(row)
    try:
        keys = {} if store is None else _keys(network.digest() + pooling.encode(), kept, rows)
    except UnreadableError as error:
        store, keys = None, {}
        problems[f"The cache was not used, as a change to the model can't be seen: {error}"] = None
    for text, key in keys.items():
        if store and (entry := store.read(key)):
            for row in rows.pop(text):
                read[row][:] = entry[0]

    on_cpu = next(network.body.parameters()).device.type == "cpu"
    with Progress("Reading texts", progress) as bar:
        bar.expect(len(rows))
        for batch in _batches(rows, batch_size, CPU_TOKENS if on_cpu else GPU_TOKENS, can_pad):
            found = (
                network.every_token(batch, kept)
                if pooling == "none"
                else list(network.pooled(batch)[:, kept])
            )
            for text, vectors in zip(batch, found, strict=True):
                if not np.isfinite(vectors).all():
                    raise BiasvarError(
                        f"The model gives NaN or infinity on text {rows[text][0]}. If it runs in "
                        "float16, use dtype='bfloat16' or 'float32'."
                    )
                for row in rows[text]:
                    read[row][:] = vectors
                if store:
                    store.write(keys[text], vectors, [])
            bar.advance(len(batch))
    for problem in problems:
        warnings.warn(problem, BiasvarWarning, stacklevel=2)
    result = read if pooling == "none" else read.vectors.view(Activations)
    if pooling == "none":
        piece = functools.cache(lambda token: network.tokenizer.decode([token]))
        read.pieces = [[piece(text.ids[at]) for at in text.read] for text in coded]
    result.layers, result.tokens = tuple(kept), describe(network.tokenizer, coded, pooling)
    return result


def load(model: Any, tokenizer: Any, device: str, dtype: str) -> Network:
    try:
        from biasvar.probes.network import Network
    except ModuleNotFoundError as error:
        raise BiasvarError(
            f"Reading activations needs {error.name}. Install the extra: "
            "pip install 'biasvar[probes]'."
        ) from error
    return Network(model, tokenizer, device, dtype)


def check_layers(layers: Any, depth: int) -> list[int]:
    """Their positions among `depth` layers, in the given order."""
    if layers is None:
        return list(range(depth))
    given = list(layers) if isinstance(layers, Iterable) else [layers]
    if not given or not all(isinstance(n, Integral) and -depth <= int(n) < depth for n in given):
        raise BiasvarError(
            f"layers is {layers!r:.60}. Give numbers from 0 to {depth - 1}, or -1 for the last."
        )
    return [int(n) % depth for n in given]


def _keys(model: bytes, layers: Sequence[int], texts: Iterable[Tokens]) -> dict[Tokens, str]:
    return {t: hashlib.sha256(model + repr((layers, *t)).encode()).hexdigest() for t in texts}


def _batches(
    texts: Iterable[Tokens], size: int | None, most_tokens: int, can_pad: bool
) -> Iterator[list[Tokens]]:
    """Texts of about one length. The longest come first, so a lack of memory shows at once."""
    batch, real = list[Tokens](), 0
    for text in sorted(texts, key=lambda text: -len(text.ids)):
        if batch:
            padded = (len(batch) + 1) * len(batch[0].ids)
            full = len(batch) == size if size else padded > most_tokens
            if full or padded - real - len(text.ids) > can_pad * MOST_PADDING * max(
                padded, most_tokens
            ):
                yield batch
                batch, real = [], 0
        batch.append(text)
        real += len(text.ids)
    if batch:
        yield batch
