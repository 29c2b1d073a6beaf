"""The width experiment: bias and variance of a network as it widens.

python benchmarks/width.py table [DIR]   # with and without batch norm; figures go to DIR
python benchmarks/width.py wide          # the over-parameterized range
python benchmarks/width.py speed         # against a plain PyTorch loop over the same 160 fits

The truth is y = x + 20 sin(x / 5) at x = 1 to 50, with noise of standard deviation 20. A network
1 → w → w → 1 is trained on 20 training sets at each of 8 widths, for 100 epochs of full-batch Adam
at 0.01, on unscaled data. Intervals are 95%. Rounding differs between processors and training
amplifies it, so another machine gives figures that differ within them.

With batch norm. The published columns are an earlier, independent run of this setup, which doesn't
name its optimizer.

    width                   bias²  published              variance  published
        2  906.7 (841.6 to 971.8)      888.7    11.4 (5.6 to 17.1)       10.1
        4  736.1 (639.1 to 833.1)      786.5   28.3 (11.6 to 45.0)       12.2
        8  441.9 (379.3 to 504.6)      395.7   26.1 (16.7 to 35.4)       51.2
       16  185.7 (145.5 to 225.9)      131.4   41.1 (27.4 to 54.8)       54.0
       32    77.0 (52.6 to 101.4)       56.3   47.8 (31.9 to 63.6)       44.7
       64     72.0 (49.6 to 94.4)       65.0   46.5 (25.4 to 67.6)       46.0
      128     66.4 (42.9 to 89.9)       64.0   56.5 (27.1 to 85.9)       49.4
      256     69.3 (46.8 to 91.8)       71.2  73.0 (10.8 to 135.1)       66.9

Without batch norm:

    width                   bias²                variance
        2  458.7 (207.3 to 710.2)  244.3 (201.7 to 287.0)
        4  229.3 (153.1 to 305.4)   154.3 (47.8 to 260.8)
        8  182.1 (179.7 to 184.4)       8.1 (3.7 to 12.5)
       16  172.4 (163.9 to 181.0)      13.1 (7.3 to 18.9)
       32  172.5 (164.2 to 180.9)      13.7 (8.2 to 19.3)
       64  158.4 (149.2 to 167.6)     18.6 (10.4 to 26.8)
      128  157.5 (145.9 to 169.1)     19.7 (12.1 to 27.3)
      256  167.1 (155.6 to 178.6)      15.1 (4.2 to 25.9)

`wide` has 100 training sets of 50 rows of Friedman-1 (5 inputs, noise of standard deviation 0.5),
with the same training on scaled data. From width 8 on, it has more parameters than there are rows.

    width                bias²             variance  train loss
        4  4.12 (3.74 to 4.51)  4.69 (4.26 to 5.11)        3.91
        8  2.30 (2.06 to 2.54)  4.45 (4.11 to 4.80)        0.86
       16  1.57 (1.39 to 1.76)  3.30 (3.06 to 3.54)        0.10
       32  1.43 (1.28 to 1.58)  2.46 (2.30 to 2.61)        0.02
       64  1.33 (1.18 to 1.48)  1.97 (1.83 to 2.11)        0.01
      128  1.33 (1.19 to 1.47)  1.72 (1.60 to 1.84)        0.01
      256  1.34 (1.21 to 1.48)  1.59 (1.47 to 1.70)        0.02

Both terms fall up to width 64. Past that, bias is level and variance still falls. The fall in bias
depends on the data: on a linear truth with 20 inputs, in the same run, variance falls from 2.60 to
0.76 while bias² goes from 0.56 to 0.72.

`speed` is on an AMD EPYC. The sweep's time includes its predictions and statistics.

    cores     loop   sweep  gain
        2  16.11 s  1.66 s  9.7x
        1  14.49 s  2.98 s  4.9x

The loop is faster on one core than on two. Against that time, the sweep on two cores gains 8.7x.
Each time is the best of three, so it leaves out the start of the worker processes.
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
