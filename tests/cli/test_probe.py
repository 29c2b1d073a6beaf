from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from biasvar import load
from biasvar.probes import TokenActivations, diagnoses, probe

ARRAYS = "probe l.csv --target truth --activations a.npy --jobs 1"
CITIES = {
    "France": "Paris Lyon Marseille Toulouse Bordeaux",
    "Germany": "Berlin Munich Hamburg Cologne Frankfurt",
    "Italy": "Rome Milan Naples Florence Venice",
    "Japan": "Tokyo Osaka Kyoto Nagoya Hiroshima",
    "China": "Beijing Shanghai Wuhan Chengdu Shenzhen",
    "India": "Mumbai Delhi Chennai Kolkata Jaipur",
    "Canada": "Toronto Montreal Vancouver Ottawa Calgary",
    "Australia": "Sydney Melbourne Brisbane Adelaide Canberra",
}


@pytest.fixture(autouse=True)
def stored(folder):
    y = np.arange(60) % 2
    X = np.random.default_rng(0).normal(size=(60, 3, 10))
    X[:, 2, 0] += 4 * y
    np.save("a.npy", X)
    words = np.array(["no", "yes"], object)
    pd.DataFrame({"Truth": words[y], "pair": np.arange(60) // 2}).to_csv("l.csv", index=False)
    pd.DataFrame({"truth": words[1 - y], "pair": 0}).to_csv("negated.csv", index=False)
    return X, words[y]


@pytest.fixture
def lean(monkeypatch):
    """With a saved diagnosis: new ones take most of the time, and tests/probes checks them."""
    saved = load(Path(__file__).parents[1] / "results/saved/format2/probe.npz")
    monkeypatch.setattr(diagnoses, "diagnose_probe", lambda *_: saved.regularized)


def test_a_real_model_knows_its_cities_and_inverts_on_negations(run, lean):
    pytest.importorskip("transformers")
    countries = list(CITIES)
    for name, verb, most in (("plain.csv", "is", 5), ("negated.csv", "is not", 2)):
        pd.DataFrame(
            {
                "statement": f"The city of {city} {verb} in {countries[(at + off) % 8]}.",
                "city": city,
                "true": (off == 0) == (verb == "is"),
            }
            for at, cities in enumerate(CITIES.values())
            for i, city in enumerate(cities.split()[:most])
            for off in (0, i + 1)
        ).to_csv(name, index=False)
    result = run(
        "probe plain.csv --text statement --target true --groups city --transfer negated.csv "
        "--model HuggingFaceTB/SmolLM2-135M-Instruct --layers 0,2,16,20,24 --jobs 1"
    )
    assert result["accuracy"]["low"] > 0.5 and result["layer"] >= 16
    assert result["layers"][0]["accuracy"] == 0.5  # every statement ends in the same token
    assert result["layers"][1]["unregularized_train_accuracy"] == 1
    assert result["layers"][1]["unregularized_accuracy"] < 0.7
    assert result["transfer"][0]["inverted"] and "inverts on 'negated.csv'" in result["warnings"][0]
    assert any("last token" in note and "'.'" in note for note in result["notes"])


def test_stored_activations_give_the_library_s_numbers(run, stored, lean):
    X, y = stored
    table = pd.read_csv("l.csv")
    table.loc[[3, 40], "Truth"] = None
    table.to_csv("l.csv", index=False, sep=";")
    result = run(
        f"{ARRAYS} --groups pair --layers 1..2 --fits 6 --html p.html --transfer negated.csv "
        "--transfer-activations a.npy"
    )
    kept = table["Truth"].notna()
    expected = probe(X[kept, 1:], y[kept], groups=table["pair"][kept], fits=6, n_jobs=1)
    assert result["accuracy"] == expected.to_dict()["accuracy"]
    assert result["layer"] == 2 and result["transfer"][0]["inverted"]
    assert any("dropped 2 rows" in note for note in result["notes"])
    assert "negated.csv" in Path("p.html").read_text(encoding="utf-8")


def test_stored_tokens_with_a_quantity_and_topics(run, stored, lean):
    X, texts = stored[0], np.arange(40)
    lengths = 1 + texts % 2
    y = X[lengths.cumsum() - 1, 2, 0].round().clip(0, 4)
    table = pd.DataFrame({"y": y, "n": lengths, "topic": np.array(["a", "b", "c"])[texts % 3]})
    table.assign(y=table["y"].mask(texts == 5)).to_csv("n.csv", index=False)
    result = run(
        "probe n.csv --target y --task regression --topics topic --lengths n --activations a.npy "
        "--fits 6 --jobs 1 --html p.html"
    )
    kept, options = texts != 5, {"task": "regression", "fits": 6, "n_jobs": 1}
    expected = probe(
        TokenActivations(X, lengths)[kept], y[kept], topics=table["topic"][kept], **options
    )
    assert (result["r2"], result["topics"]) == tuple(map(expected.to_dict().get, ("r2", "topics")))
    assert (result["texts"], result["run"]["rows"], len(result["topics"])) == (39, 58, 3)
    assert "R² on each topic left out" in Path("p.html").read_text(encoding="utf-8")


def test_the_model_s_options_reach_it(run, stored, lean, monkeypatch):
    def activations(model, texts, **options):
        asked.update(options, model=model, texts=texts)
        return stored[0][: len(texts)]

    asked = {}
    monkeypatch.setattr("biasvar.cli.probe_tables.activations", activations)
    pd.DataFrame({"s": "007", "y": stored[1]}).to_csv("s.csv", index=False)
    result = run(
        "probe s.csv --text s --target y --model m --chat --skip-markers --pooling mean "
        "--rows 40 --fits 6 --cache kept --jobs 1"
    )
    assert asked["texts"] == [[{"role": "user", "content": "007"}]] * 40
    assert (asked["pooling"], asked["skip_markers"], asked["cache"]) == ("mean", True, Path("kept"))
    assert result["run"]["rows"] == 40


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("probe l.csv --target truth", "--model NAME with --text"),
        (f"{ARRAYS} --model m", "not both"),
        (f"{ARRAYS} --transfer negated.csv", "needs one --transfer-activations"),
        (f"{ARRAYS} --layers 5", "from 0 to 2"),
        (f"{ARRAYS} --save a.npy", "also an input"),
        ("probe l.csv --target truth --activations none.npy", "Can't read 'none.npy'"),
        ("probe l.csv --target truth --activations l.csv", "numpy.save"),
        ("probe t.csv --target kind --activations a.npy", "has 60 rows, but t.csv has 120"),
        # The model is an empty folder, so these are refused before it is loaded.
        ("probe l.csv --target truth --text truth --model .", "is the target"),
        ("probe l.csv --target truth --text pairs --model .", "pair"),
        ("probe t.csv --target y --text kind --model . --task classification", "looks like an id"),
        ("probe t.csv --target y --text kind --model . --topics x", "2 to 10 topics"),
        ("probe t.csv --target y --text kind --model . --lengths x", "--pooling none"),
        (f"{ARRAYS} --lengths pair", "Text 0 has 0 tokens"),
        (f"{ARRAYS} --pooling none", "--lengths COLUMN"),
    ],
)
def test_bad_input_is_refused(refused, command, message):
    assert message in refused(command)


def test_a_file_of_labels_alone(run, lean):
    both = run(f"{ARRAYS} --fits 6")
    pd.read_csv("l.csv")[["Truth"]].to_csv("l.csv", index=False)
    assert run(f"{ARRAYS} --fits 6")["accuracy"] == both["accuracy"]
