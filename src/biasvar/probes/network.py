"""A Hugging Face model and its tokenizer: load them, and pool their hidden states."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import utils as hub
from numpy.typing import NDArray

from biasvar.errors import BiasvarError
from biasvar.probes.fingerprint import ModelFingerprint
from biasvar.probes.tokens import Limits, Tokens

DTYPES = ("auto", "float32", "bfloat16", "float16")
NO_LIMIT = 10**9  # a tokenizer without a limit states a larger one
TRIAL_TOKENS = 16  # enough for attention and positions to matter


class Network:
    """A model that was given by name or folder, or one that the caller has loaded."""

    def __init__(self, model: Any, tokenizer: Any, device: str, dtype: str) -> None:
        if isinstance(model, (str, PathLike)):
            source = fspath(Path(model).expanduser() if str(model).startswith("~") else model)
            model = _load_model(source, device, dtype)
        elif isinstance(model, transformers.PreTrainedModel):
            source = model.name_or_path
        else:
            raise BiasvarError(
                f"The model is a {type(model).__name__}. Give a Hugging Face model's name, its "
                "folder, or the loaded model."
            )
        self.tokenizer = tokenizer if callable(tokenizer) else _load_tokenizer(tokenizer or source)
        # The head would only cost time: a language model's scores every token of its vocabulary.
        self.body = model.get_encoder() if model.config.is_encoder_decoder else model.base_model
        self._config = model.config
        limits = (
            getattr(model.config.get_text_config(), "max_position_embeddings", None),
            self.tokenizer.model_max_length,
        )
        length = min((n for n in limits if n and 0 < n < NO_LIMIT), default=None)
        self.limits = Limits(length, _vocabulary(self.body))

    def digest(self) -> bytes:
        """Changes with all that the model holds, and with what it makes of some fixed tokens.

        The second shows what lies outside the model, such as a patched library or autocast.
        """
        ids = np.arange(min(n for n in (*self.limits, TRIAL_TOKENS) if n))[None]
        outputs = self._means(ids, np.ones_like(ids), np.ones(ids.shape))
        return ModelFingerprint(self.body, outputs).digest

    def survey(self, text: Tokens) -> tuple[int, int, bool]:
        """The number of layers, their width, and whether padding is harmless.

        Configurations name the first two in many ways. And a few models, such as FNet and ConvBERT,
        let masked tokens reach the others, which shows when the padding is another token. A hook
        that steers the last position shows only beside the text without padding.
        """
        ids = np.array([[*text.ids[:3], 0]])
        real = np.array([[1] * (ids.shape[1] - 1) + [0]])
        last = np.eye(ids.shape[1])[[-2]]
        one, other = (self._means(ids + pad * (1 - real), real, last) for pad in (1, 2))
        alone = self._means(ids[:, :-1], real[:, :-1], last[:, :-1])
        rounding = max(1e-3, 8 * torch.finfo(self.body.dtype).eps)  # another shape, another kernel
        _, depth, width = one.shape
        return depth, width, _agree(one, other, 1e-5) and _agree(one, alone, rounding)

    def pooled(self, batch: Sequence[Tokens]) -> NDArray[np.float32]:
        """`(texts, layers, width)`"""
        ids, real, read = self._padded(batch)
        return self._means(ids, real, read / read.sum(axis=1, keepdims=True))

    def every_token(self, batch: Sequence[Tokens], layers: Sequence[int]) -> list[NDArray]:
        """For each text, `(tokens, layers, width)`."""
        ids, real, read = self._padded(batch)
        states, mask = self._states(ids, real), torch.from_numpy(read)
        kept = [states[at][mask.to(states[at].device)].float().cpu() for at in layers]
        return np.split(torch.stack(kept, dim=1).numpy(), read.sum(axis=1).cumsum()[:-1])

    def _padded(self, batch: Sequence[Tokens]) -> tuple[NDArray, NDArray, NDArray]:
        """Tokens, which are real, and which are read. On the right, padding moves no position."""
        shape = len(batch), max(len(text.ids) for text in batch)
        ids = np.zeros(shape, np.int64)  # any token will do, and a pad token may have no embedding
        real, read = np.zeros(shape, np.int64), np.zeros(shape, bool)
        for row, text in enumerate(batch):
            ids[row, : len(text.ids)], real[row, : len(text.ids)] = text.ids, 1
            read[row, list(text.read)] = True
        return ids, real, read

    def _means(self, ids: NDArray, real: NDArray, shares: NDArray) -> NDArray:
        states, weights = self._states(ids, real), torch.from_numpy(shares).float()[:, None]
        with torch.inference_mode(), torch.autocast(states[0].device.type, enabled=False):
            return torch.cat([(weights.to(s.device) @ s.float()).cpu() for s in states], 1).numpy()

    def _states(self, ids: NDArray, real: NDArray) -> list[torch.Tensor]:
        """For each layer, `(texts, tokens, width)`."""
        device = next(self.body.parameters()).device
        no_cache = {"use_cache": False} if getattr(self._config, "use_cache", False) else {}
        with torch.inference_mode(), _evaluating(self.body):
            states = self.body(
                input_ids=torch.from_numpy(ids).long().to(device),
                attention_mask=torch.from_numpy(real).to(device),
                output_hidden_states=True,
                return_dict=True,
                **no_cache,
            ).hidden_states
            if len({state.shape[-1] for state in states}) > 1:
                # Such as OPT-350M, whose last state is projected; zeros change no probe.
                width = max(state.shape[-1] for state in states)
                states = [torch.nn.functional.pad(s, (0, width - s.shape[-1])) for s in states]
            return [state[:, : ids.shape[1]] for state in states]


def _agree(a: NDArray, b: NDArray, tolerance: float) -> bool:
    """Whether each layer's two vectors differ by at most that fraction of their length."""
    return bool((np.linalg.norm(a - b, axis=-1) <= tolerance * np.linalg.norm(b, axis=-1)).all())


def _vocabulary(body: Any) -> int | None:
    try:
        return len(body.get_input_embeddings().weight)
    except (NotImplementedError, AttributeError):  # such as a model that hashes characters
        return None


@contextmanager
def _evaluating(module: torch.nn.Module) -> Iterator[None]:
    training = [part for part in module.modules() if part.training]
    for part in training:
        part.training = False
    try:
        yield
    finally:
        for part in training:
            part.training = True


@contextmanager
def _loading(what: str, source: str) -> Iterator[None]:
    """Turn a failure into a message, and hush the list of unused weights, such as the head's."""
    logging = transformers.logging
    try:
        with ExitStack() as undo:
            undo.callback(logging.set_verbosity, logging.get_verbosity())
            logging.set_verbosity_error()
            if logging.is_progress_bar_enabled():
                if hub.are_progress_bars_disabled():  # transformers switches the hub's bars too
                    undo.callback(hub.disable_progress_bars)
                undo.callback(logging.enable_progress_bar)
                logging.disable_progress_bar()
            with torch.random.fork_rng(devices=[]):  # weights that a file lacks are drawn at random
                yield
    except MemoryError:
        raise
    except Exception as error:  # each file format and the hub have errors of their own
        if "trust_remote_code" in str(error):
            raise BiasvarError(
                f"{source} needs code of its own, which biasvar never runs. If you trust it, load "
                "it yourself and give `activations` the model and its tokenizer."
            ) from None
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise BiasvarError(
            f"Can't load the {what} {source!r}: {cause}. Give a name on the Hugging Face Hub, or "
            "a folder that save_pretrained wrote."
        ) from error


def _load_model(source: str, device: str, dtype: str) -> Any:
    if dtype not in DTYPES:
        raise BiasvarError(f"dtype is {dtype!r}. Choose from {', '.join(map(repr, DTYPES))}.")
    place = _device(device)
    # In 16 bits a vector moves by about 1% with its batch, and most processors are no faster.
    precision = "float32" if dtype == "auto" and place.type == "cpu" else dtype
    with _loading("model", source):
        model, report = transformers.AutoModel.from_pretrained(
            source, dtype=precision, trust_remote_code=False, output_loading_info=True
        )
    unread = ("pooler", "decoder") if model.config.is_encoder_decoder else ("pooler",)
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unread)):
        raise BiasvarError(
            f"{source} lacks {len(missing):,} of its weights, such as {missing[0]}, which would be "
            "random. Load it with its own class, and give `activations` the loaded model."
        )
    return model.to(place)


def _device(name: str) -> torch.device:
    if name == "auto":
        gpu = torch.cuda.is_available()
        name = "cuda" if gpu else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise BiasvarError(f"device={name!r} can't be used ({cause}). Use 'auto'.") from None


def _load_tokenizer(source: Any) -> Any:
    if not source:
        raise BiasvarError("The model doesn't say where its tokenizer is. Give it as tokenizer=.")
    with _loading("tokenizer", fspath(source)):
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # what a folder without one yields
        raise BiasvarError(f"{source} holds no tokenizer. Save it there, or give tokenizer=.")
    return tokenizer
