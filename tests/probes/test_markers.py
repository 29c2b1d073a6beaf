"""Start, end, template and pad tokens, however the text or the tokenizer came by them."""

import numpy as np
import pytest

from biasvar import BiasvarError
from biasvar.probes import activations

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.usefixtures("one_thread")

TEXTS = ["the cat sat on the mat .", "dog", "the cat is red"]
CHATS = [
    [{"role": "user", "content": "the cat is red"}],
    [{"role": "user", "content": "cat"}, {"role": "assistant", "content": "red end"}],
]
READINGS = pytest.mark.parametrize(
    "options", [{"pooling": p, "skip_markers": s} for p in ("last", "mean") for s in (False, True)]
)


@pytest.fixture(scope="module")
def folder(tiny):
    return tiny()


@pytest.fixture(scope="module")
def model(folder):
    return transformers.AutoModel.from_pretrained(folder)


@pytest.fixture
def tokenizer(folder):
    return transformers.AutoTokenizer.from_pretrained(folder)


def states(model, tokenizer, text):
    """`(layers, tokens, width)` of exactly these tokens."""
    ids = tokenizer(text, add_special_tokens=False, return_tensors="pt")["input_ids"]
    with torch.no_grad():
        return torch.cat(model(ids, output_hidden_states=True).hidden_states).numpy()


@READINGS
def test_a_templated_text_is_read_as_its_conversation(model, tokenizer, options):
    written = [tokenizer.apply_chat_template(chat, tokenize=False) for chat in CHATS]
    wrapped = [[{"role": "user", "content": text}] for text in written]  # as --chat does
    texts = [*CHATS, TEXTS[0], *written, *wrapped, "\n" + written[0]]
    result = activations(model, texts, tokenizer=tokenizer, **options)
    np.testing.assert_array_equal(result[3:], result[[0, 1, 0, 1, 0]])
    plain = activations(model, TEXTS[:1], tokenizer=tokenizer, **options)
    np.testing.assert_allclose(result[2], plain[0], atol=1e-5)


def test_a_generation_prompt_is_kept_and_can_be_skipped(model, tokenizer):
    tokenizer.chat_template += "{% if add_generation_prompt %}assistant : {% endif %}"
    text = tokenizer.apply_chat_template(CHATS[0], tokenize=False, add_generation_prompt=True)
    expected = states(model, tokenizer, "[BOS] user : the cat is red end assistant :")
    whole = activations(model, [text], tokenizer=tokenizer, pooling="mean")
    content = activations(model, [text], tokenizer=tokenizer, pooling="mean", skip_markers=True)
    np.testing.assert_allclose(whole[0], expected.mean(axis=1), atol=1e-5)
    np.testing.assert_allclose(content[0], expected[:, 3:7].mean(axis=1), atol=1e-5)


def test_a_template_that_writes_no_start_token_leaves_it_to_the_tokenizer(model, tokenizer):
    tokenizer.chat_template = tokenizer.chat_template.removeprefix("[BOS] ")
    result = activations(model, ["user : cat end "], tokenizer=tokenizer, pooling="mean")
    expected = states(model, tokenizer, "[BOS] user : cat end").mean(axis=1)
    np.testing.assert_allclose(result[0], expected, atol=1e-5)


@READINGS
def test_a_text_s_own_start_and_end_tokens_are_not_doubled(model, tokenizer, options):
    forms = ["{}", "[BOS] {}", "[BOS]{}", " [BOS] [BOS] {}", "{} [EOS]\n", "[BOS] {} [EOS]"]
    texts = [form.format("the cat") for form in forms]
    result = activations(model, [*texts, "the [BOS] cat"], tokenizer=tokenizer, **options)
    np.testing.assert_array_equal(result[:-1], result[[0] * len(forms)])
    assert not np.allclose(result[-1], result[0])


def test_where_the_tokenizer_adds_none_they_stay_and_can_be_skipped(model, tokenizer):
    from tokenizers.processors import TemplateProcessing

    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(single="$A")
    text, options = "[BOS] the cat [EOS]", {"tokenizer": tokenizer, "pooling": "mean"}
    expected = states(model, tokenizer, text)
    whole, words = (activations(model, [text], skip_markers=s, **options) for s in (False, True))
    np.testing.assert_allclose(whole[0], expected.mean(axis=1), atol=1e-5)
    np.testing.assert_allclose(words[0], expected[:, 1:-1].mean(axis=1), atol=1e-5)


@pytest.mark.parametrize("family", ["gpt2", "roberta"])
def test_a_pad_token_without_an_embedding_changes_nothing(tiny, family):
    folder = tiny(family)
    unpadded = activations(folder, TEXTS, batch_size=1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_special_tokens({"pad_token": "<new>"})
    tokenizer.save_pretrained(folder)
    np.testing.assert_allclose(activations(folder, TEXTS), unpadded, atol=1e-5)
    with pytest.raises(BiasvarError, match=r"Text 1 holds the token '<new>'.*resize_token"):
        activations(folder, ["cat", "cat <new>"])
