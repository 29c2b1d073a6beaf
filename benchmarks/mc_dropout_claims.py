"""Two claims about MC dropout, measured.

    python benchmarks/mc_dropout_claims.py digits      # does it flag unknown and wrong inputs?
    python benchmarks/mc_dropout_claims.py text DIR    # the same on text; DIR is NLTK's data folder
    python benchmarks/mc_dropout_claims.py rows        # does its variance tell the gain from rows?

`text` downloads DistilBERT. Its sentences are the corpora of
`python -m nltk.downloader -d DIR sentence_polarity product_reviews_1 reuters`.
"""

import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from plain_adam import PLAIN_MLP
from scipy import stats
from sklearn.datasets import load_digits, make_friedman1
from sklearn.metrics import roc_auc_score

import biasvar as bv
from biasvar.nn import NeuralClassifier, NeuralRegressor, mc_dropout
from biasvar.results.dropout import CONFIDENT
from biasvar.stats.intervals import Sample

SCORES = ["log-probability", "mutual information", "variance", "entropy"]


def doubts(result):
    """Each score, larger where the answer deserves less trust, and the answer itself."""
    table = result.table.rename(columns={"mutual_information": "mutual information"})
    return table.assign(
        **{"log-probability": -np.log(result.confidence), "answer": result.single.argmax(1)}
    )


def aurocs(table):
    return np.array([roc_auc_score(table["bad"], table[score]) for score in SCORES])


def questions(known, unknown, labelled):
    wrong = labelled.assign(bad=labelled["answer"] != labelled["label"])
    return {
        "out of distribution": pd.concat([known.assign(bad=False), unknown.assign(bad=True)]),
        "wrong": wrong,
        "wrong, among confident": wrong[wrong["confidence"] >= CONFIDENT],
    }


def show(question, values, gain):
    cells = " | ".join(f"{value:.3f}" for value in values)
    print(f"| {question} | {cells} | {gain.value:+.3f} ({gain.low:+.3f} to {gain.high:+.3f}) |")


def show_flag(table):
    flagged, rest = (table.loc[table["unstable"] == on, "bad"] for on in (True, False))
    print(f"Confident answers: {flagged.sum()} of {len(flagged)} flagged ones are wrong,", end=" ")
    print(f"and {rest.sum()} of {len(rest)} others.")


def digits(repeats=20):
    """Each repeat trains on 300 images of 7 classes, and holds the other 3 out."""
    X, y = load_digits(return_X_y=True)
    runs = []
    for seed in range(repeats):
        rng = np.random.default_rng(seed)
        known = np.isin(y, rng.permutation(10)[:7])
        train, test = np.split(rng.permutation(np.flatnonzero(known)), [300])
        model = NeuralClassifier(
            module__width=128, module__dropout=0.3, random_state=seed, **PLAIN_MLP
        )
        model.fit(X[train].reshape(-1, 8, 8), y[train])
        table = doubts(mc_dropout(model, X.reshape(-1, 8, 8), passes=100, seed=seed))
        table["label"] = np.searchsorted(model.classes_, y)
        runs.append(questions(table.iloc[test], table[~known], table.iloc[test]))
    for question in runs[0]:
        values = np.array([aurocs(run[question]) for run in runs])
        show(question, values.mean(0), Sample.of(repeats).estimate(values[:, 1] - values[:, 0]))
    show_flag(pd.concat([run["wrong, among confident"] for run in runs]))


def sentences(folder):
    """Film reviews, news, and product reviews with their labels."""

    def texts(corpus, pattern):
        path = Path(folder, "corpora", corpus)
        root = path if path.is_dir() else zipfile.Path(f"{path}.zip", f"{corpus}/")
        parent, _, ending = pattern.rpartition("/")
        files = sorted((root / parent if parent else root).iterdir(), key=str)
        return [
            f.read_bytes().decode(errors="replace") for f in files if re.fullmatch(ending, f.name)
        ]

    films = [line for text in texts("sentence_polarity", "rt-.*") for line in text.splitlines()]
    stories = [" ".join(text.partition("\n")[2].split()) for text in texts("reuters", "test/.*")]
    leads = [story.split(". ")[0] for story in stories]
    news = [lead for lead in leads if " said " in lead and len(lead.split()) <= 40]  # not tables
    products = []
    for text in texts("product_reviews_1", r".*\.txt"):
        for marks, sentence in re.findall(r"^(.+)##(.+)$", text, re.MULTILINE):
            if len(signs := set(re.findall(r"\[([+-])\d\]", marks))) == 1:
                products.append((sentence.strip(), int(signs == {"+"})))
    return pd.Series(films), pd.Series(news), pd.DataFrame(products, columns=["text", "label"])


def text(folder):
    import transformers as hf

    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    tokenizer = hf.AutoTokenizer.from_pretrained(name)
    model = hf.AutoModelForSequenceClassification.from_pretrained(name)

    def score(texts):
        texts = texts.sort_values(key=lambda t: t.map(lambda s: len(tokenizer.tokenize(s))))
        tables = []
        for start in range(0, len(texts), 16):  # texts of about one length need little padding
            batch = tokenizer(list(texts[start : start + 16]), padding=True, return_tensors="pt")
            tables.append(doubts(mc_dropout(model, batch, passes=20, seed=start)))
        return pd.concat(tables).set_axis(texts.index)

    films, news, products = sentences(folder)
    films, news = (part.sample(200, random_state=0) for part in (films, news))
    products = products.sample(500, random_state=0)
    tables = questions(score(films), score(news), score(products["text"]).join(products["label"]))
    for question, table in tables.items():

        def gain(rows, table=table):
            return np.diff(aurocs(table.iloc[rows])[:2])[0]

        rows = np.arange(len(table))
        interval = stats.bootstrap([rows], gain, n_resamples=999, method="percentile", rng=0)
        show(question, aurocs(table), bv.Estimate(gain(rows), *interval.confidence_interval))
    show_flag(tables["wrong, among confident"])


def rows(repeats=5):
    """Train on n and on 4n rows. Which foretells the ratio of the two losses?"""
    images, labels = load_digits(return_X_y=True)

    def friedman(noise):
        return lambda seed: make_friedman1(5000, noise=noise, random_state=seed)

    def shuffled_digits(seed):
        order = np.random.default_rng(seed).permutation(len(labels))
        return images[order].reshape(-1, 8, 8), labels[order]

    def measure(model, X, y, n):
        result = mc_dropout(model.fit(X[:n], y[:n]), X[-600:])
        if result.task == "regression":
            return np.mean((result.single - y[-600:]) ** 2), result.variance.mean()
        brier = ((result.single - np.eye(10)[y[-600:]]) ** 2).sum(1).mean()
        return brier, result.variance.sum(1).mean()

    cases = [
        ("Friedman-1, noise 1", NeuralRegressor, friedman(1), (100, 400)),
        ("Friedman-1, noise 5", NeuralRegressor, friedman(5), (100, 400)),
        ("digits", NeuralClassifier, shuffled_digits, (70, 280)),
    ]
    print("| data | n | loss | MC variance | forecast | MC variance / loss |")
    lines = []
    for name, kind, draw, sizes in cases:
        for n in sizes:
            found = []
            for seed in range(repeats):
                X, y = draw(seed)
                model = kind(module__dropout=0.2, random_state=seed, **PLAIN_MLP)
                curve = bv.learning_curve(model, X[:n], y[:n], seed=seed)
                forecast = curve.forecast(4 * n).value / curve.forecast(n).value
                now, later = (np.array(measure(model, X, y, size)) for size in (n, 4 * n))
                found.append([*later / now, forecast, now[1] / now[0]])
            lines.append(np.mean(found, 0))
            print(f"| {name} | {n} |", " | ".join(f"{v:.2f}" for v in lines[-1]), "|")
    misses = np.mean([abs(line[1:3] - line[0]) for line in lines], 0)
    print("Mean miss of the loss's ratio: MC variance {:.2f}, forecast {:.2f}".format(*misses))


if __name__ == "__main__":
    study, *arguments = sys.argv[1:] or sys.exit(__doc__)
    if study != "rows":
        print("| AUROC |", " | ".join(SCORES), "| mutual information − log-probability |")
    {"digits": digits, "text": text, "rows": rows}[study](*arguments)
