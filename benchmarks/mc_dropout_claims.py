"""Two claims about MC dropout, measured.

    python benchmarks/mc_dropout_claims.py digits      # does it flag unknown and wrong inputs?
    python benchmarks/mc_dropout_claims.py text DIR    # the same on text; DIR is NLTK's data folder
    python benchmarks/mc_dropout_claims.py rows        # does its variance tell the gain from rows?

`text` downloads DistilBERT. Its sentences are the corpora of
`python -m nltk.downloader -d DIR sentence_polarity product_reviews_1 reuters`.

Each score's AUROC for finding bad inputs: log-probability, mutual information (MI), variance and
entropy. The last column has a 95% interval.

    data    inputs to find          log p     MI   var.  entr.                 MI − log p
    digits  out of distribution     0.921  0.925  0.919  0.928  +0.004 (-0.000 to +0.008)
    digits  wrong                   0.966  0.961  0.959  0.965  -0.004 (-0.008 to -0.001)
    digits  wrong, among confident  0.948  0.940  0.937  0.946  -0.008 (-0.016 to -0.001)
    text    out of distribution     0.873  0.779  0.796  0.830  -0.094 (-0.120 to -0.069)
    text    wrong                   0.846  0.816  0.820  0.825  -0.030 (-0.049 to -0.013)
    text    wrong, among confident  0.838  0.802  0.807  0.812  -0.037 (-0.062 to -0.015)

- Digits: 20 networks, each trained on 300 images of 7 classes, with the other 3 classes as unknown
  inputs; 100 passes.
- Text: DistilBERT; 20 passes. It tells 200 Reuters sentences from 200 film-review sentences (Pang
  and Lee), and its errors are counted on 500 product-review sentences labelled by Hu and Liu. The
  model's training set derives from those film reviews, which may flatter every score in the first
  row for text.

The `unstable` flag does pick out errors among confident answers. On digits, 71 of 461 flagged
answers were wrong (15%), against 112 of 18,017 others (0.6%). On text, it was 6 of 22 (27%) against
47 of 439 (11%).

For `rows`, the network is trained on n and on 4n rows, five times. The middle columns are ratios of
the value at 4n to that at n, and the forecast is `learning_curve`'s, from the n rows alone.

    data                   n  loss  MC variance  forecast loss  MC variance / loss, at n
    Friedman-1, noise 1  100  0.46         0.94           0.65                      0.23
    Friedman-1, noise 1  400  0.63         0.89           0.68                      0.47
    Friedman-1, noise 5  100  0.82         0.94           0.87                      0.14
    Friedman-1, noise 5  400  0.86         0.56           0.85                      0.15
    digits                70  0.37         0.53           0.40                      0.29
    digits               280  0.41         0.57           0.44                      0.44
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
