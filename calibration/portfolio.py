"""Choose the rivals of `models/references.py` and the starting points of `models/starts.py`.

    python calibration/members.py && python calibration/portfolio.py

Each list grows by the model that lowers the tables' mean loss most, at a price for its time. Blends
and choices are made on as many rows as a sample has, and judged on the other rows.
"""

import pickle

import numpy as np
from members import FAMILIES, RATE, RUNS

from biasvar.stats.weighing import STEPS

PRICE = 0.02  # of the loss, for a second of fitting
USUAL_ROUNDS = 60  # a model's rate is set so that it stops here on the median table
MOST_RATE = 0.3


class Table:
    """The mean products of all models' errors, from which the loss of any blend follows."""

    def __init__(self, name):
        runs = [pickle.loads((RUNS / f"{name}.{family}").read_bytes()) for family in FAMILIES]
        (n, y, _), found = runs[0], [one for *_, each in runs for one in each]
        errors = np.array([(y.mean(0) if p is None else p) - y for _, p, *_ in found])
        self.choosing, self.judging = (
            np.einsum("arc,brc->ab", part, part, optimize=True)
            for part in np.split(errors, [min(n, len(y) // 2)], axis=1)
        )
        self.rounds, self.seconds = np.array([one[2:] for one in found]).T

    def blended(self, models):
        products, counts, steps = self.choosing[np.ix_(models, models)], np.zeros(len(models)), []
        for step in range(1, STEPS + 1):
            losses = counts @ products @ counts + 2 * products @ counts + products.diagonal()
            counts[losses.argmin()] += 1
            steps.append((losses.min() / step**2, counts / step))
        weights = min(steps, key=lambda pair: pair[0])[1]
        return weights @ self.judging[np.ix_(models, models)] @ weights

    def picked(self, models):
        best = models[self.choosing.diagonal()[models].argmin()]
        return self.judging[best, best]


MODELS = [(family, one) for family, (_, each) in FAMILIES.items() for one in each]
TABLES = [Table(path.stem) for path in sorted(RUNS.glob("*.smooth"))]
SECONDS, ROUNDS = (np.median([getattr(t, v) for t in TABLES], 0) for v in ("seconds", "rounds"))


def among(*families):
    return [i for i, (family, _) in enumerate(MODELS) if family in families]


def grow(title, chosen, pool, count, loss, reference):
    best = np.array([loss(table, reference) for table in TABLES])

    def excess(models):
        return np.mean(np.log([loss(table, models) for table in TABLES] / best))

    print(f"{title}: {excess(chosen):.1%} above the loss with all {len(reference)} models")
    for _ in range(count):
        chosen = [*chosen, min(pool, key=lambda i: excess([*chosen, i]) + PRICE * SECONDS[i])]
        rate = min(RATE * ROUNDS[chosen[-1]] / USUAL_ROUNDS, MOST_RATE)
        print(f"  {excess(chosen):.1%} {SECONDS[chosen[-1]]:.2f} s, rate {rate:.2f}:", end=" ")
        print(*MODELS[chosen[-1]])
    return chosen


if __name__ == "__main__":
    smooth = [
        MODELS.index(("smooth", {"kind": kind, **more, "categories": "hot"} | ranks))
        for kind, more, ranks in [
            ("linear", {"C": 1}, {}),
            ("splines", {"C": 0.3}, {"ranks": True}),
            ("kernel", {}, {}),
        ]
    ]
    every = among(*FAMILIES)
    boosters = among("encoded", "linear", "native", "native_linear")
    rivals = grow("Boosters", smooth, boosters, 4, Table.blended, every)
    rivals = grow("A forest", rivals, among("forest"), 1, Table.blended, every)
    grow("Any other", rivals, among("smooth", "catboost"), 2, Table.blended, every)
    for family, count in (("native", 5), ("histogram", 4)):
        pool = among(family)
        grow(f"Starts for {family}", pool[:1], pool, count, Table.picked, pool)
    pool = [i for i in among("forest") if MODELS[i][1]["kind"] == "RandomForest"]
    grow("Starts for forests", pool[:1], pool, 3, Table.picked, pool)
