"""The width experiment: bias and variance of a network as it widens.

python benchmarks/width.py table [DIR]   # with and without batch norm; figures go to DIR
python benchmarks/width.py wide          # the over-parameterized range
python benchmarks/width.py speed         # against a plain PyTorch loop over the same 160 fits
"""

import sys
import timeit
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from plain_adam import LAYERS, PLAIN_MLP
from torch.nn import functional as F

import biasvar as bv
from biasvar.nn import MLP, NeuralRegressor

WIDTHS = [2, 4, 8, 16, 32, 64, 128, 256]
TRIALS = 20


def experiment(**options):
    model = NeuralRegressor(scale=False, **PLAIN_MLP)
    model.set_params(module__batch_norm=options.pop("batch_norm", True))
    world = bv.worlds.sine_trend()
    return bv.sweep(model, "module__width", WIDTHS, world=world, fits=TRIALS, **options)


def show(sweep, digits=1):
    print("| width | bias² | variance | train loss |\n|--:|--:|--:|--:|")
    for width, terms in zip(sweep.values, sweep.decompositions, strict=True):
        cells = [
            f"{e.value:.{digits}f} ({e.low:.{digits}f} to {e.high:.{digits}f})"
            for e in (terms.bias, terms.variance)
        ]
        print(f"| {width} | {' | '.join(cells)} | {terms.train_loss.value:.{digits}f} |")


def draw(sweep, path):
    figure, axes = plt.subplots(2, 4, figsize=(10, 4.6), sharex=True, sharey=True, layout="tight")
    for ax, width, terms in zip(axes.flat, sweep.values, sweep.decompositions, strict=True):
        curves = terms.refits.set_index("x")
        trials = ax.plot(curves.filter(like="refit_"), color="tab:blue", alpha=0.25, linewidth=0.8)
        lines = ax.plot(curves["central"], "tab:orange", curves["truth"], "k--")
        ax.set_title(f"width {width}", fontsize=10)
    names = ["one trial", "their mean", "truth"]
    axes[0, 0].legend([trials[0], *lines], names, frameon=False, loc="lower left", fontsize=8)
    figure.supxlabel("x")
    figure.supylabel("y")
    figure.savefig(path, dpi=80)


def table(folder=None):
    for name, batch_norm in (("width", True), ("width-without-batch-norm", False)):
        print(f"\n{name}")
        show(sweep := experiment(batch_norm=batch_norm))
        if folder:
            draw(sweep, Path(folder, f"{name}.png"))


def wide():
    """50 rows, which networks from width 8 on have the parameters to fit exactly."""
    for world in (bv.worlds.friedman(d=5, noise=0.5), bv.worlds.linear(d=20)):
        print(f"\n{world.name}")
        model = NeuralRegressor(**PLAIN_MLP)
        show(bv.sweep(model, "module__width", WIDTHS[1:], world=world, n=50, fits=100), digits=2)


def loop():
    rng, x = np.random.default_rng(0), torch.arange(1.0, 51)[:, None]
    for width in WIDTHS:
        for _ in range(TRIALS):
            y = x + 20 * torch.sin(x / 5) + torch.tensor(rng.normal(0, 20, (50, 1))).float()
            network = MLP(1, 1, width, **LAYERS)
            optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
            for _ in range(100):
                optimizer.zero_grad()
                F.mse_loss(network(x), y).backward()
                optimizer.step()
            network.eval()(x)


def speed():
    for cores in sorted({1, torch.get_num_threads()}):
        torch.set_num_threads(cores)
        ways = (loop, lambda cores=cores: experiment(n_jobs=cores))
        rounds = [[timeit.timeit(way, number=1) for way in ways] for _ in range(3)]
        theirs, ours = np.min(rounds, axis=0)
        print(f"{cores} cores: loop {theirs:.2f} s, sweep {ours:.2f} s, {theirs / ours:.1f}x")


if __name__ == "__main__":
    study, *arguments = sys.argv[1:] or sys.exit(__doc__)
    {"table": table, "wide": wide, "speed": speed}[study](*arguments)
