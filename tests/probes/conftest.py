from functools import partial

import numpy as np
import pytest

from biasvar.probes import Activations, diagnoses, probe
from biasvar.probes.chosen import ChosenLayer
from biasvar.studies.entries import Wishes

WORDS = "the a cat dog sat ran on under mat rug is not red blue end user assistant . :".split()  # noqa: SIM905
TEMPLATE = (
    "[BOS] {% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no system') }}"
    "{% endif %}{{ m.role }} : {{ m.content | trim }} end {% endfor %}"
)


@pytest.fixture(scope="session")
def make_layers():
    """Noise in every layer, and one direction of the middle layer that parts the classes."""

    def make(rows=120, layers=3, width=200, gap=4.0, classes=2, seed=0):
        rng = np.random.default_rng(seed)
        y = rng.permutation(np.arange(rows) % classes)
        X = rng.normal(size=(rows, layers, width)).astype(np.float32)
        X[np.arange(rows), layers // 2, y] += gap / np.sqrt(2)
        return X, y

    return make


@pytest.fixture(scope="session")
def case(make_layers):
    """One whole run, with all its diagnoses."""
    X, y = make_layers()
    new, new_y = make_layers(rows=2_000, seed=1)
    X = X.view(Activations)
    X.layers, X.tokens = (4, 8, 12), "Read the last token."
    transfer = {
        "new": (new, new_y),
        "negated": (new[:200], 1 - new_y[:200]),
        "unrelated": (new[:200], new_y[200:400]),
        "one class": (new[new_y == 1], new_y[new_y == 1]),
    }
    return X, y, probe(X, y, transfer=transfer, n_jobs=1)


@pytest.fixture
def undiagnosed(case, monkeypatch):
    """`probe` on one core and without its diagnoses, which take most of its time on few rows."""
    monkeypatch.setattr(diagnoses, "diagnose_probe", lambda *_: case[2].regularized)
    monkeypatch.setattr(ChosenLayer, "stabilities", lambda *_: [case[2].stability] * 2)
    return partial(probe, n_jobs=1)


@pytest.fixture
def short_path(monkeypatch):
    """For tests of which rows go where: weak logistic penalties take most of a search's steps."""
    monkeypatch.setattr("biasvar.probes.search.LOGISTIC_STRENGTHS", (1e-2, 1e-1))


@pytest.fixture
def quick(undiagnosed, short_path):
    return undiagnosed


@pytest.fixture
def lean(case, short_path, monkeypatch):
    """`probe` on one core, with a short diagnosis of only the chosen probe, and no rivals."""
    whole = diagnoses.diagnose_probe
    own = partial(diagnoses.diagnose_learner, wishes=Wishes(other_families=False))

    def of_chosen(layer, model, common):
        return whole(layer, model, common) if model.strength else case[2].unregularized

    monkeypatch.setattr(diagnoses, "diagnose_learner", own)
    monkeypatch.setattr(diagnoses, "diagnose_probe", of_chosen)
    return partial(probe, n_jobs=1, fits=6)


@pytest.fixture
def one_thread():
    """The tiny models are too small for more, and waiting threads slow a busy machine."""
    torch = pytest.importorskip("torch")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a small model with random weights, and a tokenizer of whole words."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    vocabulary = {w: i for i, w in enumerate(["[PAD]", "[UNK]", "[BOS]", "[EOS]", *WORDS])}
    size = {"vocab_size": len(vocabulary), "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    shape = size | {
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": 40,
    }
    families = {
        "llama": ("AutoModelForCausalLM", shape | {"intermediate_size": 32}),
        "gpt2": ("AutoModelForCausalLM", shape),
        "bert": ("AutoModelForMaskedLM", shape | {"intermediate_size": 32}),
        "roberta": ("AutoModelForMaskedLM", shape | {"intermediate_size": 32}),
        "fnet": ("AutoModelForMaskedLM", shape | {"intermediate_size": 32}),
        "t5": ("AutoModel", size | {"d_model": 16, "num_layers": 2, "num_heads": 2, "d_ff": 32}),
    }

    def make(family="llama", side="right", dtype="float32", seed=0):
        folder = tmp_path_factory.mktemp(family)
        words = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
        words.pre_tokenizer = pre_tokenizers.Whitespace()
        words.post_processor = processors.TemplateProcessing(
            single="[BOS] $A [EOS]", special_tokens=[("[BOS]", 2), ("[EOS]", 3)]
        )
        tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=words,
            bos_token="[BOS]",
            eos_token="[EOS]",
            unk_token="[UNK]",
            pad_token=None if family == "gpt2" else "[PAD]",
            padding_side=side,
            chat_template=TEMPLATE if family == "llama" else None,
        )
        loader, settings = families[family]
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            config = transformers.AutoConfig.for_model(family, **settings)
            model = getattr(transformers, loader).from_config(config)
        model.to(getattr(torch, dtype)).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return make
