"""Measure linear probes: their speed, their intervals, and the run that the docs walk through.

python benchmarks/probes.py search [LAYERS ROWS WIDTH DECAY]   beside LogisticRegressionCV
python benchmarks/probes.py large [LAYERS ROWS WIDTH]          CPU time on one core
python benchmarks/probes.py screen                             the rough screen beside the exact one
python benchmarks/probes.py topics [RUNS]                      how often few topics' intervals hold
python benchmarks/probes.py activations                        beside a loop over single texts
python benchmarks/probes.py coverage [RUNS]                    how often the interval holds
python benchmarks/probes.py walkthrough [FOLDER]               on SmolLM2; FOLDER gets the figures

On 2 cores of an AMD EPYC. `search` times the whole `probe` call, with its control and diagnoses, on
simulated activations of 600 rows, 32 layers and 4,096 dimensions.

                                                        seconds  accuracy on 10,000 new rows
    `probe`                                             5.3      0.901
    the same nested search with `LogisticRegressionCV`  52.5     0.902

That is the median of three calls; the first takes longer, as it starts the worker processes. The
lead shrinks with fewer layers, and where rows far outnumber dimensions.

`large` takes 66 s of CPU on one core for two classes, 5,000 rows, 32 layers and 2,048 dimensions,
four of them huge. It states an accuracy of 0.928 (0.919 to 0.937), and 10,000 new rows give 0.926.
More classes, or a quantity, take longer.

`screen` sets the screen of large layers, at 24 steps, beside the exact one on 1,152 statements in
SmolLM2. Both choose ridge at 0.001 in layer 12, and state 0.895 and 0.890. A layer's own accuracy
differs by at most 0.017.

`activations` reads every layer of SmolLM2-135M-Instruct. Batches gain less on longer texts, as one
of those already keeps a CPU busy.

                                `activations`, seconds  a loop over single texts
    192 statements of 9 tokens  2.4                     9.5
    64 passages of 52 tokens    4.5                     6.4

In `topics`, with 40 runs each, the overall interval is 0.84, 0.51, 0.30 and 0.21 wide for 2, 3, 5
and 8 topics. It holds the accuracy on new topics in 90% of the runs with 3, and in all the others.
"""

import sys
import time
import warnings
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from biasvar.probes import activations, probe
from biasvar.probes.large import LEAST_STEPS

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CITIES = {
    "France": "Paris Lyon Marseille Toulouse Bordeaux Nantes",
    "Germany": "Berlin Munich Hamburg Cologne Frankfurt Dresden",
    "Italy": "Rome Milan Naples Turin Florence Venice",
    "Spain": "Madrid Barcelona Seville Bilbao Zaragoza Malaga",
    "Japan": "Tokyo Osaka Kyoto Nagoya Sapporo Hiroshima",
    "China": "Beijing Shanghai Wuhan Chengdu Shenzhen Nanjing",
    "India": "Mumbai Delhi Chennai Kolkata Jaipur Pune",
    "Brazil": "Recife Brasilia Curitiba Manaus Fortaleza Natal",
    "Canada": "Toronto Montreal Vancouver Ottawa Calgary Winnipeg",
    "Australia": "Sydney Melbourne Brisbane Adelaide Canberra Hobart",
    "Russia": "Moscow Novosibirsk Kazan Omsk Samara Vladivostok",
    "Turkey": "Istanbul Ankara Izmir Bursa Antalya Konya",
    "Poland": "Warsaw Krakow Gdansk Poznan Wroclaw Lublin",
    "Egypt": "Cairo Giza Luxor Aswan Suez Tanta",
    "Mexico": "Monterrey Tijuana Puebla Cancun Acapulco Oaxaca",
    "Nigeria": "Lagos Abuja Kano Ibadan Kaduna Enugu",
}


def statements(verb="is"):
    """A true and a false statement for each city. Each country is named as often in both."""
    true = [(city, country) for country, cities in CITIES.items() for city in cities.split()]
    countries = list(CITIES)
    false = [
        (city, countries[(countries.index(country) + 1 + 2 * (i % 6)) % len(countries)])
        for i, (city, country) in enumerate(true)
    ]
    return pd.DataFrame(
        {"text": f"The city of {city} {verb} in {country}.", "city": city, "true": label}
        for pairs, label in ((true, verb == "is"), (false, verb != "is"))
        for city, country in pairs
    )


def simulated(rows, layers, width, decay, seed, signal=1.5):
    """Labels, and a function that draws a layer. The classes part most in the middle layers.

    The k-th principal axis has a variance of k^-decay; in language models the decay is about 1.
    """
    shared, rank = np.random.default_rng(0), min(width, 2_048)
    axes = shared.standard_normal((rank, width), np.float32)
    axes *= np.arange(1, rank + 1)[:, None] ** (-decay / 2) / np.sqrt(rank)
    axes *= np.exp(0.5 * shared.standard_normal(width))  # dimensions differ in size
    shift = np.zeros(rank, np.float32)
    shift[4:44] = signal / np.sqrt(40)
    y = np.arange(rows) % 2

    def layer(at):
        latent = np.random.default_rng([seed, at]).standard_normal((rows, rank), np.float32)
        latent += np.outer(2 * y - 1, shift) * np.sin(np.pi * (at + 0.5) / layers)
        return latent @ axes

    return layer, y


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def tuned(X, y, train, at, scaled):
    model = make_pipeline(*[StandardScaler()] * scaled, LogisticRegressionCV(cv=4))
    with warnings.catch_warnings(action="ignore"):
        model.fit(X[train, at], y[train])
    scores = model[-1].scores_
    scores = scores[1] if isinstance(scores, dict) else scores
    return scores.mean(axis=0).max(), at, model


def nested_with_scikit_learn(X, y):
    """The same search: both scalings of every layer, in five outer folds and on all rows."""
    outer = list(StratifiedKFold(5, shuffle=True, random_state=0).split(y, y))
    choices, winners = list(product(range(X.shape[1]), (False, True))), []
    with Parallel(-1) as parallel:
        for train in [*(train for train, _ in outer), np.arange(len(y))]:
            found = parallel(delayed(tuned)(X, y, train, *choice) for choice in choices)
            winners.append(max(found, key=lambda fit: fit[0])[1:])
    pairs = zip(winners, outer, strict=False)
    return np.mean([m.score(X[test, at], y[test]) for (at, m), (_, test) in pairs]), *winners[-1]


def search(layers=32, rows=600, width=4_096, decay=1.0):
    shape = int(layers), int(width), float(decay)
    layer, y = simulated(int(rows), *shape, seed=1)
    X = np.stack([layer(at) for at in range(shape[0])], axis=1)
    new_layer, new_y = simulated(10_000, *shape, seed=2)
    found, first = timed(lambda: probe(X, y))
    peer, theirs = timed(lambda: nested_with_scikit_learn(X, y))
    runs = [first, *(timed(lambda: probe(X, y))[1] for _ in range(2))]  # a short run is noisier
    ours = np.median(runs)
    print(f"{X.shape}, decay {decay}: {theirs / ours:.1f}x, by the median of {np.round(runs, 1)} s")
    for name, seconds, (nested, at, model) in (
        ("probe", ours, (found.accuracy.value, found.layer, found.model)),
        ("LogisticRegressionCV", theirs, peer),
    ):
        new = model.score(new_layer(at), new_y)
        print(f"{name:22}{seconds:7.1f} s   nested {nested:.3f}   on 10,000 new rows {new:.3f}")


def large(layers=32, rows=5_000, width=2_048):
    """Four dimensions are huge, as in language models."""
    shape = int(layers), int(width), 1.0
    (layer, y), (new_layer, new_y) = simulated(int(rows), *shape, 1), simulated(10_000, *shape, 2)
    sizes = np.where(np.arange(shape[1]) < 4, 50, 1).astype(np.float32)
    X = np.stack([layer(at) * sizes + 6 * sizes for at in range(shape[0])], axis=1)
    start = time.process_time()
    found = probe(X, y, n_jobs=1)
    seconds = time.process_time() - start
    new = found.model.score(new_layer(found.layer) * sizes + 6 * sizes, new_y)
    print(f"{X.shape}: {seconds:.0f} s of CPU, layer {found.layer}, nested {found.accuracy}")
    print(f"on 10,000 new rows {new:.3f}")


def extraction():
    import torch
    from transformers import AutoModel, AutoTokenizer

    model = AutoModel.from_pretrained(MODEL, dtype="float32")
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    texts = list(statements()["text"])

    @torch.inference_mode()
    def alone(text):
        inputs = tokenizer(text, return_tensors="pt")
        states = model(**inputs, output_hidden_states=True, use_cache=False).hidden_states
        return torch.stack([state[0, -1] for state in states]).numpy()

    alone(texts[0])
    passages = [" ".join(texts[i : i + 2 + i % 9]) for i in range(64)]
    for name, some in (("statements", texts), ("passages", passages)):
        ours, seconds = timed(lambda some=some: activations(model, some, tokenizer=tokenizer))
        loop, slow = timed(lambda some=some: np.stack([alone(text) for text in some]))
        tokens = np.mean([len(ids) for ids in tokenizer(some)["input_ids"]])
        print(
            f"{len(some)} {name} of {tokens:.0f} tokens: {seconds:.1f} s, the loop {slow:.1f} s "
            f"({slow / seconds:.1f}x); they differ by {np.abs(ours - loop).max() / loop.max():.0e}"
        )


def coverage(runs=50):
    """Of the accuracy that the returned probe has on new rows."""

    def one(signal, seed):
        layer, y = simulated(100, 6, 300, 1.0, seed + 1, signal)
        found = probe(np.stack([layer(at) for at in range(6)], axis=1), y, fits=6, n_jobs=1)
        new_layer, new_y = simulated(5_000, 6, 300, 1.0, 0, signal)
        truth, stated = found.model.score(new_layer(found.layer), new_y), found.accuracy
        return stated.value, truth, stated.low <= truth <= stated.high

    for signal in (0.0, 1.0, 2.0):
        found = Parallel(-1)(delayed(one)(signal, seed) for seed in range(int(runs)))
        stated, truth, held = np.mean(found, axis=0)
        print(f"signal {signal}: stated {stated:.3f}, true {truth:.3f}, covered {held:.0%}")


def screen():
    """On SmolLM2's vectors of 1,152 statements, which are small enough for the exact screen."""
    countries, rng = list(CITIES), np.random.default_rng(0)
    cities = [(city, country) for country, own in CITIES.items() for city in own.split()]
    forms = "The city of {} is in {}.", "{} lies in {}.", "You will find {} in {}."
    table = pd.DataFrame(
        {"text": form.format(city, named).replace(" in ", word), "city": city, "true": true}
        for (city, country), form, word in product(cities, forms, (" in ", " within "))
        for named, true in ((country, 1), (rng.choice([c for c in countries if c != country]), 0))
    )
    compare_screens(activations(MODEL, table["text"]), table["true"], table["city"])


def compare_screens(X, y, groups):
    found = {}
    for name, steps in (("exact", None), ("rough", LEAST_STEPS)):
        with patch("biasvar.probes.search.screening_steps", return_value=steps):
            found[name] = one = probe(X, y, groups=groups, fits=6)
        print(f"{name}: layer {one.layer}, {one.kind} {one.strength:g}, nested {one.accuracy}")
    gaps = found["rough"].layers["accuracy"] - found["exact"].layers["accuracy"]
    print(f"by layer, rough less exact: {gaps.mean():+.3f}, {gaps.min():+.3f} to {gaps.max():+.3f}")


def topics(runs=40):
    """Of the returned probe's mean accuracy on new topics, each with a direction of its own."""

    def draw(count, rows, rng):
        topic, y = np.arange(count).repeat(rows), np.arange(count * rows) % 2
        directions = np.eye(20)[0] * rng.normal(1, 0.3, (count, 1)) + rng.normal(
            0, 0.2, (count, 20)
        )
        X = rng.normal(size=(len(y), 20)) + rng.normal(0, 0.3, (count, 20))[topic]
        return X + directions[topic] * (2 * y[:, None] - 1), y, topic

    def one(count, seed):
        X, y, topic = draw(count, 60, rng := np.random.default_rng([count, seed]))
        with patch("biasvar.probes.diagnoses.diagnose_probe", return_value=any_diagnosis):
            found = probe(X, y, topics=topic, n_jobs=1)
        truth, stated = found.model.score(*draw(1_000, 10, rng)[:2]), found.accuracy
        return stated.value, truth, 2 * stated.margin, stated.low <= truth <= stated.high

    any_diagnosis = probe(*draw(1, 60, np.random.default_rng(0))[:2], fits=6).regularized  # unread
    for count in (2, 3, 5, 8):
        found = Parallel(-1)(delayed(one)(count, seed) for seed in range(int(runs)))
        stated, truth, width, held = np.mean(found, axis=0)
        print(
            f"{count} topics: stated {stated:.3f}, true {truth:.3f}, {width:.2f} wide, {held:.0%}"
        )


def walkthrough(folder=None):
    """One label in eight is made wrong, as a model's lies are rarely labelled without fault."""
    plain, negated = statements(), statements("is not")
    X, X_negated = (activations(MODEL, table["text"]) for table in (plain, negated))
    wrong = np.random.default_rng(0).permutation(len(plain)) % 8 == 0
    y, cities = plain["true"] ^ wrong, plain["city"]
    found = probe(X, y, groups=cities, transfer={"negated": (X_negated, negated["true"], cities)})
    print(found, found.layers.round(2).to_string(), found.strengths.to_string(), sep="\n")
    print(found.unregularized, found.regularized, sep="\n")
    print(probe(np.concatenate([X, X_negated]), [*y, *~y], groups=[*cities, *cities]))
    for kind in ("layers", "strengths", "transfer") if folder else ():
        figure = found.plot(kind).figure
        figure.savefig(Path(folder) / f"probe-{kind}.png", dpi=110, facecolor="white")


if __name__ == "__main__":
    PARTS = {
        "search": search,
        "large": large,
        "screen": screen,
        "topics": topics,
        "activations": extraction,
        "coverage": coverage,
        "walkthrough": walkthrough,
    }
    if len(sys.argv) < 2 or sys.argv[1] not in PARTS:
        sys.exit(__doc__)
    PARTS[sys.argv[1]](*sys.argv[2:])
