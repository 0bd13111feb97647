"""The paper's network and its training. What the paper leaves open follows Keras's defaults."""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from sensord.frames import Floats
from sensord_models.paper.plan import UNITS, Recipe

_NORM_EPSILON = 1e-3


class OneStepLSTM(nn.Module):
    """An LSTM layer with one bias per gate, run for a single step from a zero state.

    The recurrent weights multiply a zero output and the forget gate a zero cell, so neither
    affects the result or gets a gradient. They are parameters, but take no part in `forward`.
    """

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        kernel = nn.init.xavier_uniform_(torch.empty(inputs, 4 * units))
        self.weight = nn.Parameter(kernel[:, units:].contiguous())  # input, output, cell
        self.bias = nn.Parameter(torch.zeros(3 * units))
        self.forget_weight = nn.Parameter(kernel[:, :units].contiguous())
        self.forget_bias = nn.Parameter(torch.ones(units))
        self.recurrent_weight = nn.Parameter(nn.init.orthogonal_(torch.empty(units, 4 * units)))

    def forward(self, inputs: Tensor) -> Tensor:
        admit, emit, cell = torch.addmm(self.bias, inputs, self.weight).chunk(3, dim=1)
        return emit.sigmoid() * (admit.sigmoid() * cell.tanh()).tanh()


class PaperNetwork(nn.Module):
    """LSTM 128, 64 and 32, each with batch normalisation, then logits for idle and occupied."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.lstms = nn.ModuleList(map(OneStepLSTM, (inputs, *UNITS), UNITS))
        self.norms = nn.ModuleList(nn.BatchNorm1d(n, _NORM_EPSILON, momentum=0.01) for n in UNITS)
        self.head = nn.Linear(UNITS[-1], 2)
        nn.init.xavier_uniform_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, values: Tensor) -> Tensor:
        for lstm, norm in zip(self.lstms, self.norms, strict=True):
            values = norm(lstm(values))
        logits: Tensor = self.head(values)
        return logits

    def count_parameters(self) -> int:
        """As the paper counts them: the running means and variances are included."""
        return sum(t.numel() for t in self.state_dict().values() if t.is_floating_point())

    @torch.no_grad()
    def log_odds(self, inputs: Floats) -> Floats:
        """``(row, feature)`` to the log of P(occupied) / P(idle) for each row."""
        logits = self(torch.from_numpy(inputs)).numpy()
        odds: Floats = logits[:, 1] - logits[:, 0]
        return odds

    def export(self) -> dict[str, Floats]:
        """The weights that do any work, each normalisation folded into the layer after it."""
        state = {name: tensor.double().numpy() for name, tensor in self.state_dict().items()}
        layers = [(state[f"lstms.{n}.weight"], state[f"lstms.{n}.bias"]) for n in range(len(UNITS))]
        layers.append((np.diff(state["head.weight"].T), np.diff(state["head.bias"])))
        tensors = {}
        for n, (weight, bias) in enumerate(layers):
            if n:
                gain, shift, mean, variance = (
                    state[f"norms.{n - 1}.{part}"]
                    for part in ("weight", "bias", "running_mean", "running_var")
                )
                scale = gain / np.sqrt(variance + _NORM_EPSILON)
                weight, bias = scale[:, None] * weight, bias + (shift - mean * scale) @ weight
            tensors[f"weight{n}"] = np.ascontiguousarray(weight, np.float32)
            tensors[f"bias{n}"] = np.ascontiguousarray(bias, np.float32)
        return tensors


def train(inputs: Floats, occupied: NDArray[np.bool_], recipe: Recipe, seed: int) -> PaperNetwork:
    """Fit a network to ``(row, feature)`` inputs, and return it as the last epoch leaves it."""
    torch.manual_seed(seed)
    network = PaperNetwork(inputs.shape[1])
    optimizer = _optimizer(recipe, network.parameters())
    loss = (
        functional.cross_entropy
        if recipe.output == "softmax"
        else functional.binary_cross_entropy_with_logits
    )
    features = torch.from_numpy(inputs)
    one_hot = torch.from_numpy(np.stack([~occupied, occupied], axis=1)).float()
    # Adam's moments decay into denormals once the loss is near zero, and those are slow.
    torch.set_flush_denormal(True)
    try:
        for _ in range(recipe.epochs):
            for rows in torch.split(torch.randperm(len(features)), recipe.batch):
                optimizer.zero_grad()
                torch.autograd.backward(loss(network(features[rows]), one_hot[rows]))
                optimizer.step()
    finally:
        torch.set_flush_denormal(False)
    return network.eval()


def _optimizer(recipe: Recipe, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
    match recipe.optimizer:
        case "Adam":
            return torch.optim.Adam(parameters, lr=1e-3, eps=1e-7, fused=True)
        case "SGD":
            return torch.optim.SGD(parameters, lr=1e-2)
        case "RMSprop":
            return torch.optim.RMSprop(parameters, lr=1e-3, alpha=0.9, eps=1e-7)
