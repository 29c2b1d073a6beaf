"""Hugging Face architectures, small and with random weights."""

import numpy as np
import pytest
import torch

from biasvar import BiasvarError
from biasvar.nn import mc_dropout

hf = pytest.importorskip("transformers")


@pytest.fixture
def tokens():
    torch.manual_seed(0)
    mask = torch.arange(7) < torch.tensor([[7], [4], [5]])
    return hf.BatchEncoding(
        {"input_ids": torch.randint(3, 50, (3, 7)), "attention_mask": mask.long()},
        encoding=[],  # as from a fast tokenizer, which reads any key but a text as a position
    )


def distilbert(**options):
    config = hf.DistilBertConfig(vocab_size=50, dim=16, n_heads=2, hidden_dim=32, **options)
    return hf.DistilBertForSequenceClassification(config)


def gpt2(**options):
    config = hf.GPT2Config(vocab_size=50, n_embd=16, n_layer=2, n_head=2, **options)
    return hf.GPT2LMHeadModel(config)


def bart(**options):
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    sizes = {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in sizes.items()}
    rates = {"dropout": 0.1, "attention_dropout": 0.1, "activation_dropout": 0.1}
    config = hf.BartConfig(vocab_size=50, d_model=16, **sizes, **rates | options)
    return hf.BartForConditionalGeneration(config)


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize(
    ("build", "sites", "shape"), [(distilbert, 14, (3,)), (gpt2, 7, (3, 7)), (bart, 12, (3, 7))]
)
def test_sites_are_counted(build, sites, shape, attention, tokens):
    result = mc_dropout(build(attn_implementation=attention).eval(), tokens, passes=5)
    assert (result.sites, result.mutual_information.shape, result.warnings) == (sites, shape, ())
    assert (result.mutual_information > 0).all()


def test_attention_dropout_alone_moves_the_output_as_in_training(tokens):
    model = bart(dropout=0.0, activation_dropout=0.0, init_std=0.3)
    with torch.no_grad():
        loop = torch.stack([model(**tokens).logits.softmax(-1) for _ in range(100)])
    result = mc_dropout(model.eval(), tokens, passes=100)
    squares = ((loop - loop.mean(0)) ** 2).mean((1, 2, 3))
    assert result.sites == 3
    assert abs(result.variance.mean() - squares.mean()) < 4 * np.sqrt(2 / 100) * squares.std()


def test_layers_are_not_dropped(tokens):
    model = bart(encoder_layerdrop=0.9, decoder_layerdrop=0.9).eval()
    result = mc_dropout(model, tokens, passes=3)
    assert (result.sites, result.warnings) == (12, ())
    assert model.model.encoder.layerdrop == 0.9


def test_llama_needs_injected_dropout(tokens):
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    model = hf.LlamaForCausalLM(hf.LlamaConfig(vocab_size=50, num_hidden_layers=1, **sizes))
    with pytest.raises(BiasvarError, match="inject="):
        mc_dropout(model, tokens)
    result = mc_dropout(model.bfloat16(), tokens, passes=5, inject=0.1)
    assert (result.sites, result.injected, len(result.warnings)) == (8, 0.1, 1)
    assert result.variance.min() > 0


def test_the_config_says_how_to_read_the_outputs(tokens):
    def read(model):
        result = mc_dropout(model, tokens, passes=2)
        return result.task, result.mean.shape

    many = {"n_layers": 1, "num_labels": 4}
    assert read(distilbert(**many)) == ("classification", (3, 4))
    assert read(distilbert(**many, problem_type="regression")) == ("regression", (3, 4))
    assert read(distilbert(**many, problem_type="multi_label_classification"))[1] == (3, 4, 2)
    assert read(distilbert(**many).distilbert) == ("regression", (3, 7, 16))


@pytest.mark.parametrize(("build", "shift"), [(distilbert, None), (gpt2, 1), (bart, 0)])
def test_labels_in_a_batch_give_the_models_own_loss(build, shift, tokens):
    model, batch = build().eval(), dict(tokens)
    padding = tokens["attention_mask"] == 0
    by_token = tokens["input_ids"].masked_fill(padding, -100)
    batch["labels"] = torch.tensor([0, 1, 1]) if shift is None else by_token
    single = mc_dropout(model, iter([batch]), passes=2).quality["single"]
    assert single.measures["log_loss"].value == pytest.approx(model(**batch).loss.item(), rel=1e-5)
    assert single.cases == (3 if shift is None else 16 - 3 * shift)
