"""How often each warning about rows fires: on clean tables, and on tables that deserve it.

python benchmarks/row_warnings.py [REPEATS]

It runs `decompose` with a ridge model on tables of 30 to 10,000 rows and up to 100 columns, for
numbers and for classes. Simulated columns are normal, skewed, rounded, counts, binary or clustered.
The 1,800 clean tables include sorted ones, designed grids, repeated measurements and samples of
scikit-learn's tables. 200 have `test=`. The table counts false alarms on them, and the share raised
of 100 tables that deserve each:

    warning       clean     deserving                                                   raised
    leak          0         a rising function of the target                             100%
    row id        1         shuffled row numbers                                        100%
    groups        1         a `subject` column; shuffled groups in 100 columns          100%
                            shuffled groups in 10 columns                               12%
    time          0         unnamed year, month, day and hour                           100%
    order         0         groups in runs; random walks; a drift that no column shows  100%
    shift         2 of 200  inputs moved by half a standard deviation                   100%
    test overlap  0 of 200  a third of the test rows jittered from training rows        92%
    placeholder   0         −200, −999, 9999, −1 or 99 among 2 to 8                     100%
    near-copies   1         20 to 100% of the rows jittered                             99%

What raises each warning. Those about a column look at 2,000 rows of the first 500 columns.

- leak: a column that explains 98% of the target alone, or 80% and shares a word with its name; or
  up to three columns that add up to it exactly.
- row id: a column that is different in every row, and is evenly spaced, sorted, named as an id, or
  a code without spaces. As the only column it may be a designed grid, so there the target must also
  move in steps or as a random walk, over 100 rows or more.
- groups: a column with ten or more repeated values that is named like `subject` or `user_id`, but
  not `user_age`; or that explains a quarter of the target and is stored in runs, comes with
  constant attributes, or sets other columns as a label would. Also 15 or more clusters of rows that
  share a target, five for each class, in any order.
- time: a column of dates, or one that is named like a time and sorts or numbers the rows; rows
  sorted by two parts of a date; three columns named like `year`, `month` and `day`.
- order: neighbouring rows that are alike in inputs and target, or held-out errors that correlate by
  0.2 with the next row's. It names both `time=` and `groups=`. In a table that is sorted by its
  target or by features, only rows that tie in those are compared.
- shift: a column, or the target, whose distribution differs in `test=`.
- test overlap: over 5% of the rows of `test=` that repeat a training row's inputs, exactly or
  nearly.
- placeholder: a lowest or highest target that a gap sets off: a usual code such as −1, 99 or −999,
  or any repeated round number that is the only negative one, or further from the rest than their
  range. Never 0, or a cap. `--missing=-999` drops those rows, and blanks that value in other
  columns too.

Which rows are copies:

- equal in X and y: a table pasted twice, an oversampled class, one record entered many times ->
  copies.
- equal by chance: under 30 kinds of row, or values so coarse or crowded that 0.05 such rows are
  expected -> ordinary.
- a filler such as 0 or −1 in every column, with a class or a whole number as target -> ordinary.
- one row more than 64 times and more than 2√n times, unless its whole class is that frequent ->
  ordinary.
- a block of over a fifth of the rows, or copies that would chain that many rows' groups into one ->
  ordinary.
- jittered or rounded from one record -> near-copies.
- close in X, with targets of their own: repeated measurements -> ordinary.

Near-copies show as a gap in the distances from a row to its neighbours, which among independent
rows have a known law. 200 rows are tested for up to 64 twins within a quarter of the distance to
the next row. Six must have them at a false discovery rate of 1%, or 50 at 10%, and nine in ten of
those twins must share the target. Then the whole table is searched. At least 30 records must be
left, and five for each class, so a few tight clusters are ordinary rows. Thirty or more small ones,
each with one target, can't be told from near-copies.
"""

import sys
from collections import Counter
from functools import cache

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.linear_model import Ridge, RidgeClassifier

import biasvar as bv

SIGNS = {
    "leak": ("the target away",),
    "row id": ("like a row id",),
    "groups": ("looks like groups", "come in clusters"),
    "time": ("like time",),
    "order": ("Neighbouring rows", "errors follow"),
    "shift": ("distributed differently",),
    "test overlap": ("inputs of a training row",),
    "near-copies": ("Near-copies",),
    "placeholder": ("stands for a missing",),
}


def fired(X, y, **options):
    model = RidgeClassifier() if y.dtype.kind == "b" or y.dtype.kind == "U" else Ridge()
    result = bv.decompose(model, X, y, fits=10, n_jobs=1, progress=False, **options)
    said = " ".join(result.warnings + result.notes)
    return {kind for kind, signs in SIGNS.items() if any(sign in said for sign in signs)}


def size(rng, least=30):
    return int(least * (3000 / least) ** rng.random())


def inputs(rng, n, d):
    """Each law by its name, with dependent columns in some."""
    z = rng.normal(size=(n, d))
    shared = 0.6 * z + 0.8 * rng.normal(size=(n, 1))
    return {
        "normal": z,
        "skewed": np.exp(1.5 * shared),
        "rounded": shared.round(1),
        "counts": rng.poisson(np.exp(shared - 1)).astype(float),
        "mixed": np.where(np.arange(d) < 2, z, shared > 0),
        "clusters": 0.05 * z + rng.normal(size=(6, d))[rng.integers(6, size=n)],
    }


def target(rng, X, classes=None):
    """A smooth function of a few columns that no one of them gives away, with noise."""
    z = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9)
    signal = np.tanh(z[:, :4]).sum(axis=1) + np.sin(2 * z[:, 0])
    y = signal + (signal.std() + 0.1) * rng.uniform(0.4, 1.5) * rng.normal(size=len(X))
    return y > np.quantile(y, rng.uniform(0.5, 0.85)) if coin(rng, classes) else y


def coin(rng, fixed=None):
    return rng.random() < 0.4 if fixed is None else fixed


def table(rng, n, classes=None, widths=(1, 2, 3, 5, 10, 30, 100), laws=None):
    drawn = inputs(rng, n, rng.choice(widths))
    X = drawn[rng.choice(laws or list(drawn))]
    return X, target(rng, X, classes)


def continuous(rng, n, classes=None):
    return table(rng, n, classes, (3, 5, 10, 30, 100), ["normal", "skewed", "mixed"])


@cache
def bundled():
    loads = datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer
    tables = [load(return_X_y=True) for load in (*loads, datasets.load_digits)]
    return [(X, y.astype(str)) for X, y in tables] + [datasets.load_diabetes(return_X_y=True)]


def sample_of_bundled(rng):
    X, y = bundled()[rng.integers(5)]
    rows = rng.permutation(len(y))[: int(len(y) * rng.uniform(0.5, 1))]
    return X[rows], y[rows]


def sorted_by(key):
    def make(rng):
        X, y = table(rng, size(rng))
        order = np.argsort(key(X, y), kind="stable")
        return X[order], y[order]

    return make


def design(rng):
    levels = [np.linspace(0, 1, rng.integers(3, 8)) for _ in range(rng.integers(2, 4))]
    grid = np.stack(np.meshgrid(*levels, indexing="ij"), axis=-1).reshape(-1, len(levels))
    X = np.tile(grid, (4, 1)) if coin(rng) else grid.repeat(4, axis=0)
    return X, target(rng, X)


def line(rng):
    x = np.arange(1.0, size(rng))
    y = np.sin(x / len(x) * rng.uniform(1, 30))
    return x[:, None], y + 10 ** rng.uniform(-2, 0) * rng.normal(size=len(x))


def measured_again(rng):
    X = rng.normal(size=(size(rng, 120) // 4, 5)).repeat(4, axis=0)
    X = rng.permutation(X + rng.normal(0, 1e-3, X.shape))
    return X, X[:, 0] + rng.normal(size=len(X))


def floored(rng):
    X, y = table(rng, size(rng), classes=False)
    y = np.exp(y / y.std())
    capped = np.minimum(y / np.quantile(y, 0.9), 1) * 99
    return X, capped if coin(rng) else (y + 5) * (rng.random(len(y)) < 0.7)


def with_test(change=lambda rng, X, y, n: (X[n:], y[n:])):
    def make(rng):
        n = size(rng, 200)
        X, y = continuous(rng, n + n // 2)
        return X[:n], y[:n], {"test": change(rng, X, y, n)}

    return make


CLEAN = {
    "independent rows": lambda rng: table(rng, size(rng)),
    "sorted by the target": sorted_by(lambda X, y: y),
    "sorted by a feature": sorted_by(lambda X, y: X[:, -1]),
    "designed grids": design,
    "x = 1, 2, 3 and a noisy curve": line,
    "repeated measurements": measured_again,
    "a cap, or many zeros": floored,
    "a test set": with_test(),
    "scikit-learn's tables, shuffled": sample_of_bundled,
}


def jittered(rng, X):
    return X + 10 ** rng.uniform(-6, -1.5) * X.std(axis=0) * rng.normal(size=X.shape)


def twins(rng):
    X, y = continuous(rng, size(rng, 100) // 2)
    again = np.tile(np.arange(int(len(y) * rng.uniform(0.2, 1))), rng.integers(1, 4))
    order = rng.permutation(len(y) + len(again))
    return np.r_[X, jittered(rng, X[again])][order], np.r_[y, y[again]][order]


def grouped(rng, d, shuffled=False, named=False, sizes=(5, 21)):
    each = rng.integers(*sizes)
    group = np.arange(rng.integers(30, 100)).repeat(each)
    group = rng.permutation(group) if shuffled else group
    X, effect = rng.normal(size=(100, d))[group], rng.normal(size=100)[group]
    X = X + rng.uniform(0.3, 1) * rng.normal(size=X.shape)
    y = effect > 0 if coin(rng) else effect + 0.5 * rng.normal(size=len(X))
    return pd.DataFrame(X).assign(subject=group).rename(columns=str) if named else X, y


def walks(rng):
    steps = rng.normal(size=(size(rng, 100), 5)).cumsum(axis=0)
    return steps[:, :4], steps[:, 4]


def drifting(rng):
    X, y = table(rng, size(rng, 200), classes=False)
    drift = np.convolve(rng.normal(size=len(y) + 19), np.ones(20) / np.sqrt(20), "valid")
    return X, y + y.std() * drift


def calendar(rng):
    X, y = continuous(rng, size(rng, 100))
    at = pd.date_range("2021-12-30", periods=len(y), freq=f"{rng.integers(1, 24)}h")
    return np.c_[at.year, at.month, at.day, at.hour, X], y


def with_column(column):
    def make(rng):
        X, y = continuous(rng, size(rng, 100), classes=False)
        return np.c_[X, column(rng, y)], y

    return make


def placeholder(rng):
    X, y = table(rng, size(rng, 100), classes=False)
    y = 2 + 6 * (y - y.min()) / np.ptp(y)
    code = rng.choice([-200, -999, 9999, -1, 99])
    return X, np.where(rng.random(len(y)) < rng.uniform(0.05, 0.3), code, y)


DESERVING = [
    ("leak", "a rising function of the target", with_column(lambda rng, y: np.exp(y / y.std()))),
    ("row id", "shuffled row numbers", with_column(lambda rng, y: rng.permutation(len(y)))),
    ("groups", "a `subject` column", lambda rng: grouped(rng, 5, shuffled=True, named=True)),
    ("groups", "shuffled groups, 100 columns", lambda rng: grouped(rng, 100, shuffled=True)),
    ("groups", "the same, of 50 to 100 rows", lambda rng: grouped(rng, 100, True, sizes=(50, 101))),
    ("groups", "shuffled groups, 10 columns", lambda rng: grouped(rng, 10, shuffled=True)),
    ("time", "unnamed year, month, day and hour", calendar),
    ("order", "groups in runs, 10 columns", lambda rng: grouped(rng, 10)),
    ("order", "five random walks", walks),
    ("order", "a drift that no column shows", drifting),
    (
        "shift",
        "inputs moved by half a standard deviation",
        with_test(lambda rng, X, y, n: (X[n:] + X.std(axis=0) / 2, y[n:])),
    ),
    (
        "test overlap",
        "a third of the test rows jittered from training rows",
        with_test(
            lambda rng, X, y, n: (
                np.r_[X[n:], jittered(rng, X[: n // 4])],
                np.r_[y[n:], y[: n // 4]],
            )
        ),
    ),
    ("near-copies", "20 to 100% of the rows jittered", twins),
    ("placeholder", "-200, -999, 9999, -1 or 99 among 2 to 8", placeholder),
]


def counts(make, repeats, seed):
    total = Counter()
    for repeat in range(repeats):
        X, y, *options = make(np.random.default_rng([repeat, seed, 1]))
        total.update(fired(X, y, **(options[0] if options else {})))
    return total


def main(repeats=200):
    print(f"| clean tables, {repeats} of each | warnings |\n|---|---|")
    for seed, (name, make) in enumerate(CLEAN.items()):
        alarms = ", ".join(f"{kind}: {n}" for kind, n in counts(make, repeats, seed).items())
        print(f"| {name} | {alarms or 'none'} |", flush=True)
    print(f"\n| warning | deserved by, {repeats // 2} tables of each | raised |\n|---|---|---|")
    for seed, (kind, name, make) in enumerate(DESERVING, len(CLEAN)):
        share = counts(make, repeats // 2, seed)[kind] / (repeats // 2)
        print(f"| {kind} | {name} | {share:.0%} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
