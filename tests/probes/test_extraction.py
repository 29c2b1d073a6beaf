import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from biasvar import BiasvarError
from biasvar.probes import activations

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.usefixtures("one_thread")

TEXTS = ["the cat sat on the mat .", "dog", "a red dog ran under a blue rug .", "the cat is red"]


@pytest.fixture(scope="module")
def llama(tiny):
    return tiny()


@pytest.fixture
def batches(monkeypatch):
    """The sizes of the batches that the model is given."""
    from biasvar.probes.network import Network

    sizes, pooled = [], Network.pooled

    def counted(self, batch):
        sizes.append(len(batch))
        return pooled(self, batch)

    monkeypatch.setattr(Network, "pooled", counted)
    return sizes


def alone(folder, text, **options):
    """`(layers, tokens, width)` of one text, with no batch or padding."""
    model = transformers.AutoModel.from_pretrained(folder, dtype="float32")
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    ids = transformers.AutoTokenizer.from_pretrained(folder)(text, **options)["input_ids"]
    with torch.no_grad():
        return torch.cat(
            model(torch.tensor([ids]), output_hidden_states=True).hidden_states
        ).numpy()


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("family", ["llama", "gpt2", "bert", "roberta", "t5"])
def test_each_vector_is_that_of_the_text_run_alone(tiny, batches, family, side):
    folder = tiny(family, side)
    single = [alone(folder, text) for text in TEXTS]
    last, mean = (activations(folder, TEXTS, pooling=pooling) for pooling in ("last", "mean"))
    assert batches == [4, 4]
    assert last.shape == (4, 3, 16) and last.dtype == np.float32
    np.testing.assert_allclose(last, [states[:, -1] for states in single], atol=1e-5)
    np.testing.assert_allclose(mean, [states.mean(axis=1) for states in single], atol=1e-5)


@pytest.mark.parametrize("family", ["llama", "bert"])
def test_every_token_s_vector_is_that_of_the_text_run_alone(tiny, tmp_path, family):
    folder, texts = tiny(family), [*TEXTS, TEXTS[0]]
    activations(folder, texts[1:], pooling="mean", layers=[2, 0], skip_markers=True, cache=tmp_path)
    options = {"pooling": "none", "layers": [2, 0], "skip_markers": True, "cache": tmp_path}
    activations(folder, texts[:2], **options)
    read = activations(folder, texts, **options)
    for text, vectors, pieces in zip(texts, read, read.pieces, strict=True):
        np.testing.assert_allclose(
            vectors, alone(folder, text)[[2, 0], 1:-1].swapaxes(0, 1), atol=1e-5
        )
        assert pieces == text.split()
    assert "every token" in read.tokens and read[1:3].layers == (2, 0)


def test_a_model_that_reads_its_padding_gets_none(tiny, batches):
    folder, texts = tiny("fnet"), [*TEXTS, "cat"]
    expected = [alone(folder, text)[:, -1] for text in texts]
    np.testing.assert_allclose(activations(folder, texts), expected, atol=1e-5)
    assert batches == [1, 1, 1, 2]


def test_start_and_end_tokens_can_be_skipped(llama):
    states = alone(llama, TEXTS[3])
    last = activations(llama, TEXTS[3:], skip_markers=True)
    mean = activations(llama, TEXTS[3:], skip_markers=True, pooling="mean")
    np.testing.assert_allclose(last[0], states[:, -2], atol=1e-5)
    np.testing.assert_allclose(mean[0], states[:, 1:-1].mean(axis=1), atol=1e-5)
    assert "'red' (100%)" in last.tokens and "without start" in last.tokens
    assert "from 'the' (100%) to 'red'" in mean.tokens
    assert "'[EOS]' (100%)" in activations(llama, TEXTS).tokens


def test_a_chat_template_s_closing_marker_can_be_skipped(llama):
    # The content is also the marker's word, so searching for it would find the wrong place.
    chat = [{"role": "user", "content": "cat"}, {"role": "assistant", "content": " red end "}]
    states = alone(llama, "[BOS] user : cat end assistant : red end end", add_special_tokens=False)
    whole = activations(llama, [chat])
    np.testing.assert_allclose(whole[0], states[:, -1], atol=1e-5)
    assert "'end'" in whole.tokens and "without" not in whole.tokens
    last = activations(llama, [chat], skip_markers=True)
    mean = activations(llama, [chat], skip_markers=True, pooling="mean")
    np.testing.assert_allclose(last[0], states[:, -2], atol=1e-5)
    np.testing.assert_allclose(mean[0], states[:, -3:-1].mean(axis=1), atol=1e-5)


def test_bfloat16_weights_give_float32_arrays(tiny):
    folder = tiny(dtype="bfloat16")
    exact, rough = activations(folder, TEXTS), activations(folder, TEXTS, dtype="bfloat16")
    assert exact.dtype == rough.dtype == np.float32
    np.testing.assert_allclose(exact[0], alone(folder, TEXTS[0])[:, -1], atol=1e-5)
    assert 0 < np.abs(rough - exact).max() < 2**-5 * np.abs(exact).max()  # 8 bits, a few steps


def test_chosen_layers_keep_their_numbers_when_texts_are_picked(llama):
    every, some = activations(llama, TEXTS), activations(llama, pd.Series(TEXTS), layers=[-1, 0])
    np.testing.assert_array_equal(some, every[:, [2, 0]])
    assert some[1:].layers == some[np.array([0, 2])].layers == (2, 0)
    assert type(some[:, :1]) is type(some[0]) is type(some + 1) is np.ndarray
    assert activations(llama, TEXTS, layers=1).shape == (4, 1, 16)


def test_equal_texts_run_once_and_batches_keep_their_size(llama, batches):
    result = activations(llama, TEXTS * 2, batch_size=3)
    assert batches == [3, 1]
    np.testing.assert_array_equal(result[:4], result[4:])


def test_a_loaded_model_is_left_as_it_was(tiny):
    folder = tiny("gpt2")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder).train()
    model.transformer.h[0].eval()
    modes = [part.training for part in model.modules()]
    np.testing.assert_array_equal(activations(model, TEXTS), activations(folder, TEXTS))
    assert [part.training for part in model.modules()] == modes


@pytest.mark.parametrize("hub_bars", [True, False])
def test_loading_leaves_the_process_as_it_was(tiny, tmp_path, hub_bars):
    from huggingface_hub import utils as hub

    def state():
        logging = transformers.logging
        bars = logging.is_progress_bar_enabled(), hub.are_progress_bars_disabled()
        return bars, logging.get_verbosity(), torch.get_rng_state().tolist()

    folder = tiny("bert")  # its file lacks the pooler's weights
    try:
        (hub.enable_progress_bars if hub_bars else hub.disable_progress_bars)()
        before = state()
        activations(folder, TEXTS)
        with pytest.raises(BiasvarError, match="Can't load"):
            activations(tmp_path, TEXTS)
        assert state() == before
    finally:
        hub.enable_progress_bars()


def test_a_stopped_run_resumes(llama, tmp_path, batches, monkeypatch):
    from biasvar.engines.progress import Progress

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Progress, "advance", stop)
        activations(llama, TEXTS, batch_size=3, cache=tmp_path)
    next(tmp_path.iterdir()).write_bytes(b"damaged")
    resumed = activations(llama, TEXTS, cache=tmp_path)
    np.testing.assert_array_equal(activations(llama, TEXTS, cache=tmp_path), resumed)
    assert batches == [3, 2]
    np.testing.assert_allclose(resumed, activations(llama, TEXTS), atol=1e-5)


def test_the_cache_tells_weights_pooling_and_layers_apart(tiny, llama, tmp_path):
    activations(llama, TEXTS, cache=tmp_path)
    for folder, options in (
        (tiny(seed=1), {}),
        (llama, {"pooling": "mean"}),
        (llama, {"layers": 1}),
    ):
        cached = activations(folder, TEXTS, cache=tmp_path, **options)
        np.testing.assert_array_equal(cached, activations(folder, TEXTS, **options))


def test_a_model_s_own_code_is_never_run(tiny):
    folder = tiny()
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(BiasvarError, match="never runs"):
        activations(folder, TEXTS)
    assert not (folder / "ran").exists()


def test_a_folder_that_lacks_weights_or_a_tokenizer_is_refused(tiny, tmp_path):
    with pytest.raises(BiasvarError, match="Can't load the model"):
        activations(tmp_path, TEXTS)
    folder = tiny("bert")
    for path in folder.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(BiasvarError, match="tokenizer"):
        activations(folder, TEXTS)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    with pytest.raises(BiasvarError, match="would be random"):
        activations(folder, TEXTS)


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ("one text", {}, "Give a list"),
        (pd.DataFrame({"text": TEXTS}), {}, "Give a list"),
        ([], {}, "empty"),
        (["cat", np.nan], {}, "Text 1 is nan"),
        (["cat", " "], {"skip_markers": True}, "Text 1.*no tokens"),
        (["cat " * 50], {}, "52 tokens.*at most 40"),
        ([[{"role": "system", "content": "cat"}]], {}, "template refuses.*no system"),
        (TEXTS, {"pooling": "max"}, "pooling"),
        (TEXTS, {"layers": [3]}, "from 0 to 2"),
        (TEXTS, {"batch_size": 0}, "batch_size"),
        (TEXTS, {"device": "abacus"}, "device"),
        (TEXTS, {"dtype": "int8"}, "dtype"),
    ],
)
def test_bad_input_names_its_cause(llama, texts, options, message):
    with pytest.raises(BiasvarError, match=message):
        activations(llama, texts, **options)


def test_messages_need_a_chat_template(tiny):
    with pytest.raises(BiasvarError, match="no chat template"):
        activations(tiny("gpt2"), [[{"role": "user", "content": "cat"}]])


def test_without_torch_probe_works_and_activations_names_the_extra():
    code = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("torch", "transformers"):
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Absent())
import numpy as np
from biasvar.probes import activations, probe
y = np.arange(40) % 2
X = np.random.default_rng(0).normal(size=(40, 3)) + 9 * y[:, None]
print(probe(X, y, fits=6, n_jobs=1).accuracy)
activations("any", ["text"])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.startswith("1 (")
    assert "BiasvarError" in done.stderr and "biasvar[probes]" in done.stderr
