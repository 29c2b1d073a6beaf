"""Time `mc_dropout` against a loop over passes that computes the same statistics, in CPU time.

python benchmarks/mc_dropout_speed.py [part of a case's name ...]
python benchmarks/mc_dropout_speed.py large    # many images, whole and from a loader

50 passes, on one core of an AMD EPYC:

    network                               loop  `mc_dropout`  gain
    MLP 64, 32 inputs                0.00491 s     0.00438 s  1.1x
    MLP 64, 1,000 inputs              0.0647 s      0.0411 s  1.6x
    MLP 512, 256 inputs                0.336 s       0.181 s  1.9x
    CNN, 64 images                      2.46 s       0.329 s  7.5x
    LSTM 64, 8 x 30 steps             0.0239 s      0.0224 s  1.1x
    Transformer 32, 4 x 16 tokens     0.0287 s      0.0131 s  2.2x
    Transformer 128, 16 x 32 tokens    0.621 s       0.465 s  1.3x
    DistilBERT 128, 4 x 32 tokens      0.129 s       0.106 s  1.2x
    DistilBERT, 1 x 16 tokens           1.74 s       0.982 s  1.8x
    DistilBERT, 8 x 48 tokens           21.3 s        21.5 s  1.0x
    GPT-2, 1 x 32 tokens                10.7 s        8.65 s  1.2x

A ratio can move by a third between runs.

The gain comes from grouped passes, faster masks, and running the layers before the first dropout
only once. A large network on a large batch, whose time is arithmetic, gains little, and so does a
run of a few milliseconds.

With `large`, ten passes of that CNN over 3,000 images take 5.4 s and under 50 MB, whole or from a
loader.
"""

import resource
import sys
import time
from timeit import timeit

import torch
import transformers as hf
from torch import nn
from torch.utils.data import DataLoader

from biasvar.nn import MLP, mc_dropout


class Sequences(nn.Module):
    def __init__(self, body, width):
        super().__init__()
        self.body, self.head = body, nn.Linear(width, 5)

    def forward(self, x):
        h = self.body(x)
        return self.head((h[0] if isinstance(h, tuple) else h).mean(1))


def encoder(width, layers):
    layer = nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True)
    return Sequences(nn.TransformerEncoder(layer, layers), width)


def convolutional():
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Dropout(0.25), nn.Flatten(), nn.Linear(9216, 128), nn.ReLU()),
        *(nn.Dropout(0.5), nn.Linear(128, 10)),
    )


def distilbert(**sizes):
    return hf.DistilBertForSequenceClassification(hf.DistilBertConfig(**sizes))


def tokens(*shape):
    return {"input_ids": torch.randint(1, 1000, shape), "attention_mask": torch.ones(shape).long()}


# Weights are random, which doesn't change the time. Each case is a module, inputs and passes.
CASES = {
    "MLP 64, 32 inputs": lambda: (
        MLP(20, 3, dropout=0.2, batch_norm=True),
        torch.randn(32, 20),
        50,
    ),
    "MLP 64, 1,000 inputs": lambda: (
        MLP(20, 3, dropout=0.2, batch_norm=True),
        torch.randn(1000, 20),
        50,
    ),
    "MLP 512, 256 inputs": lambda: (
        MLP(784, 10, 512, dropout=0.2, batch_norm=True),
        torch.randn(256, 784),
        50,
    ),
    "CNN, 64 images": lambda: (convolutional(), torch.randn(64, 1, 28, 28), 50),
    "LSTM 64, 8 x 30 steps": lambda: (
        Sequences(nn.LSTM(16, 64, 2, dropout=0.2, batch_first=True), 64),
        torch.randn(8, 30, 16),
        50,
    ),
    "Transformer 32, 4 x 16 tokens": lambda: (encoder(32, 2), torch.randn(4, 16, 32), 50),
    "Transformer 128, 16 x 32 tokens": lambda: (encoder(128, 2), torch.randn(16, 32, 128), 50),
    "DistilBERT 128, 4 x 32 tokens": lambda: (
        distilbert(dim=128, hidden_dim=512, n_heads=4, n_layers=2),
        tokens(4, 32),
        50,
    ),
    "DistilBERT, 1 x 16 tokens": lambda: (distilbert(), tokens(1, 16), 50),
    "DistilBERT, 8 x 48 tokens": lambda: (distilbert(), tokens(8, 48), 50),
    "GPT-2, 1 x 32 tokens": lambda: (hf.GPT2LMHeadModel(hf.GPT2Config()), tokens(1, 32), 50),
}


@torch.no_grad()
def loop(module, inputs, passes):
    def run():
        return (module(**inputs).logits if isinstance(inputs, dict) else module(inputs)).softmax(-1)

    module.eval()
    single = run()
    for part in module.modules():
        part.training = not isinstance(part, nn.BatchNorm1d)
    p = torch.stack([run() for _ in range(passes)])
    entropy = torch.special.entr(p.mean(0)).sum(-1)
    return single, p.mean(0), p.var(0), entropy - torch.special.entr(p).sum(-1).mean(0)


def compare(name):
    module, inputs, passes = CASES[name]()
    ways = (lambda: loop(module, inputs, passes), lambda: mc_dropout(module, inputs, passes=passes))
    rounds = []  # the two take turns for three seconds, and each keeps its best time
    while sum(map(sum, rounds)) < 3:
        rounds.append([timeit(way, timer=time.process_time, number=1) for way in ways])
    theirs, ours = map(min, zip(*rounds, strict=True))
    print(f"| {name} | {theirs:.3g} s | {ours:.3g} s | {theirs / ours:.1f}x |", flush=True)


def large():
    module, images = convolutional(), torch.randn(3000, 1, 28, 28)
    mc_dropout(module, images[:2], passes=2)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # in kB on Linux
    for name, inputs in ("whole", images), ("from a loader", DataLoader(images, 100)):
        start = time.process_time()
        mc_dropout(module, inputs, passes=10)
        more = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1000
        print(f"3,000 images, {name}: {time.process_time() - start:.1f} s, {more:.0f} MB more")


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    if sys.argv[1:] == ["large"]:
        sys.exit(large())
    print("| network | loop | `mc_dropout` | gain |\n|---|--:|--:|--:|")
    for name in CASES:
        if any(part in name for part in sys.argv[1:] or [""]):
            compare(name)
