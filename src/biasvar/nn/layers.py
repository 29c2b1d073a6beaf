"""Dropout in its two forms, and the default network."""

from torch import Tensor, nn
from torch.nn import functional as F

from biasvar.nn.settings import number
from biasvar.studies.options import check_count


class Dropout(nn.Module):
    """Zero each value with probability `p` during training.

    Inverted dropout divides the kept values by `1 - p` and does nothing at test time. Standard
    dropout (`inverted=False`) leaves them alone and multiplies by `1 - p` at test time. In both,
    the test-time output is the expectation of the training output.
    """

    def __init__(self, p: float = 0.5, inverted: bool = True) -> None:
        super().__init__()
        self.p = number("The dropout rate", p, zero=True, below=1)
        self.inverted = inverted

    def forward(self, x: Tensor) -> Tensor:
        x = F.dropout(x, self.p, self.training)
        return x if self.inverted else x * (1 - self.p)

    def extra_repr(self) -> str:
        return f"p={self.p}, inverted={self.inverted}"


class MLP(nn.Sequential):
    """`depth` hidden layers of `width` units, each linear, any batch norm, ReLU and dropout.

    Weights are Kaiming normal, and those of the first and the last layer are multiplied by
    `init_scale`: a network that starts nearly flat has less to unlearn. Inputs of any shape are
    flattened. Batch norm follows `sample_weight`, so on the full batch and without early stopping,
    a weight of 2 is exactly two copies of the row.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        width: int = 64,
        depth: int = 2,
        batch_norm: bool = False,
        dropout: float = 0.0,
        init_scale: float = 0.4,
    ) -> None:
        width = check_count(width, "width", 1)
        init_scale = number("init_scale", init_scale, zero=False)
        layers: list[nn.Module] = [nn.Flatten()]
        for _ in range(check_count(depth, "depth", 0)):
            # Batch norm cancels a bias, and the size of a lone input's weight. Adam would move
            # those on rounding errors alone, at full speed, so they are not trained.
            layers.append(_linear(in_features, width, "relu", bias=not batch_norm))
            if batch_norm:
                layers[-1].requires_grad_(in_features > 1)
                layers.append(nn.BatchNorm1d(width))
            layers.append(nn.ReLU())
            if dropout != 0:
                layers.append(Dropout(dropout))
            in_features = width
        super().__init__(*layers, _linear(in_features, out_features, "linear", bias=True))
        for end in {layers[1], self[-1]} if depth else {self[-1]}:
            end.get_parameter("weight").detach().mul_(init_scale)

    def __getitem__(self, index: slice | int) -> nn.Module:
        layers = list(self)
        return nn.Sequential(*layers[index]) if isinstance(index, slice) else layers[index]


def _linear(inputs: int, outputs: int, feeds: str, bias: bool) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=bias)
    nn.init.kaiming_normal_(layer.weight, nonlinearity=feeds)  # type: ignore[arg-type]
    return layer
