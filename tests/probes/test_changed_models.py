"""A model that was changed after it was loaded: what it gives, and what the cache may keep."""

import sqlite3
from contextlib import ExitStack, closing

import numpy as np
import pytest

from biasvar import BiasvarWarning
from biasvar.probes import activations

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.usefixtures("one_thread")
nn = torch.nn

TEXTS = ["the cat sat on the mat . " * 3, "dog", "the cat is red"]
PUSH = torch.linspace(-1, 1, 16, dtype=torch.float32)


@pytest.fixture(scope="module")
def folder(tiny):
    return tiny()


@pytest.fixture
def model(folder):
    return transformers.AutoModel.from_pretrained(folder)


def late(x):
    """It leaves short texts alone, so a trial on a few tokens can't reveal it."""
    return x + PUSH * (x.shape[1] > 20)


class Late(nn.Module):
    def forward(self, x):
        return late(x)


def everywhere(register, hook):
    def on_mlps(module, *given):
        return hook(given[-1]) if type(module).__name__ == "LlamaMLP" else None

    return register(on_mlps)


def patched(owner, name, value):
    undo = ExitStack()
    undo.enter_context(pytest.MonkeyPatch.context()).setattr(owner, name, value)
    return undo


def mlp(model):
    return model.layers[0].mlp


def edited(tensor):
    tensor.data.mul_(2)
    return ExitStack()


everyone = nn.modules.module
CHANGES = {
    "hook": lambda m: mlp(m).register_forward_hook(lambda _, x, y: late(y)),
    "pre-hook": lambda m: mlp(m).register_forward_pre_hook(lambda _, x: late(x[0])),
    "global hook": lambda m: everywhere(everyone.register_module_forward_hook, late),
    "global pre-hook": lambda m: everywhere(
        everyone.register_module_forward_pre_hook, lambda x: late(x[0])
    ),
    "forward": lambda m: patched(mlp(m), "forward", late),
    "class": lambda m: patched(type(mlp(m)), "forward", lambda _, x: late(x)),
    "layer": lambda m: patched(mlp(m), "act_fn", nn.Tanh()),
    "adapter": lambda m: patched(m.layers[0], "mlp", nn.Sequential(mlp(m), Late())),
    "library": lambda m: patched(transformers.models.llama.modeling_llama, "rotate_half", abs),
    "weight": lambda m: edited(mlp(m).up_proj.weight),
    "unsaved buffer": lambda m: edited(m.rotary_emb.inv_freq),
    "attribute": lambda m: patched(m.norm, "variance_epsilon", 1.0),
    "config": lambda m: patched(m.config, "num_hidden_layers", 1),
    "dtype": lambda m: m.bfloat16() and ExitStack(),
    "autocast": lambda m: torch.autocast("cpu"),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_the_cache_never_gives_the_activations_from_before_a_change(model, tmp_path, change):
    before = activations(model, TEXTS, cache=tmp_path)
    with change(model):
        after = activations(model, TEXTS)
        np.testing.assert_array_equal(activations(model, TEXTS, cache=tmp_path), after)
    assert not np.array_equal(before, after)


def test_a_hook_counts_by_what_it_reads(model, tmp_path):
    steering = {"vector": PUSH.clone(), "model": model}
    mlp(model).register_forward_hook(lambda _, x, y: y + steering["vector"] * (y.shape[1] > 20))
    first = activations(model, TEXTS, cache=tmp_path)
    activations(model, TEXTS, cache=tmp_path)
    assert len(list(tmp_path.iterdir())) == len(TEXTS)
    steering["vector"].neg_()
    second = activations(model, TEXTS, cache=tmp_path)
    np.testing.assert_array_equal(second, activations(model, TEXTS))
    assert not np.allclose(first, second)


def test_a_removed_hook_and_another_load_still_hit(model, folder, tmp_path):
    activations(model, TEXTS, cache=tmp_path)
    with CHANGES["hook"](model):
        activations(model, TEXTS)
    activations(model, TEXTS, cache=tmp_path)
    activations(folder, TEXTS, cache=tmp_path)
    assert len(list(tmp_path.iterdir())) == len(TEXTS)


def test_training_mode_puts_no_dropout_into_the_cache(tiny, tmp_path):
    model = transformers.AutoModel.from_pretrained(tiny("gpt2"))
    expected = activations(model, TEXTS)
    for training in (True, False):
        cached = activations(model.train(training), TEXTS, cache=tmp_path)
        np.testing.assert_array_equal(cached, expected)


def test_a_hook_that_cannot_be_read_switches_the_cache_off(model, tmp_path):
    with closing(sqlite3.connect(":memory:")) as store:
        mlp(model).register_forward_hook(lambda _, x, y: y + store.total_changes)
        with pytest.warns(BiasvarWarning, match="cache was not used"):
            activations(model, TEXTS, cache=tmp_path)
    assert not list(tmp_path.iterdir())


def test_another_tokenizer_or_template_is_another_text(model, folder, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    texts = ["the cat", [{"role": "user", "content": "dog"}]]
    before = activations(model, texts, tokenizer=tokenizer, cache=tmp_path)
    tokenizer.chat_template += "red"
    tokenizer.backend_tokenizer.pre_tokenizer = None
    after = activations(model, texts, tokenizer=tokenizer, cache=tmp_path)
    np.testing.assert_array_equal(after, activations(model, texts, tokenizer=tokenizer))
    assert (before != after).any(axis=(1, 2)).all()


def test_a_hook_on_the_last_position_reaches_each_text_s_last_token(model):
    def steer(_, x, y):
        y[:, -1] += PUSH

    mlp(model).register_forward_hook(steer)
    alone = activations(model, TEXTS, batch_size=1)
    np.testing.assert_allclose(activations(model, TEXTS), alone, atol=1e-5)
