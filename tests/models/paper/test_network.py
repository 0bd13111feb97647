import numpy as np
import pytest
import torch

from sensord_models.paper.data import draw_split, flatten
from sensord_models.paper.detector import log_odds
from sensord_models.paper.network import OneStepLSTM, PaperNetwork, train
from sensord_models.paper.plan import Recipe, ablations


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_parameters_at_40_antennas_are_the_papers():
    network = PaperNetwork(40 * 40)
    assert network.count_parameters() == 948_034
    assert network.count_parameters() - size(network) == 448
    assert [size(lstm) for lstm in network.lstms] == [885_248, 49_408, 12_416]
    assert size(network.head) == 66


def in_torch_order(layer):
    """The input weights and biases as torch.nn.LSTM lays them out."""
    admit, emit, cell = torch.vstack([layer.weight, layer.bias]).chunk(3, dim=1)
    forget = torch.vstack([layer.forget_weight, layer.forget_bias])
    return torch.hstack([admit, forget, cell, emit]).detach().T


def test_one_step_layer_computes_and_learns_as_a_whole_lstm_does():
    torch.manual_seed(0)
    layer, whole = OneStepLSTM(9, 5).double(), torch.nn.LSTM(9, 5).double()
    with torch.no_grad():
        whole.weight_ih_l0.copy_(in_torch_order(layer)[:, :-1])
        whole.bias_ih_l0.copy_(in_torch_order(layer)[:, -1])
        whole.weight_hh_l0.copy_(layer.recurrent_weight.T)
        whole.bias_hh_l0.zero_().requires_grad_(False)
    optimizer = torch.optim.Adam([*layer.parameters(), *whole.parameters()], lr=0.05)
    for _ in range(20):
        inputs, targets = torch.randn(8, 9).double(), torch.randn(8, 5).double()
        ours, theirs = layer(inputs), whole(inputs[None])[0][0]
        torch.testing.assert_close(ours, theirs)
        optimizer.zero_grad()
        ((ours - targets) ** 2 + (theirs - targets) ** 2).sum().backward()
        optimizer.step()
    torch.testing.assert_close(in_torch_order(layer)[:, :-1], whole.weight_ih_l0.detach())
    torch.testing.assert_close(layer.recurrent_weight.T, whole.weight_hh_l0)


@pytest.fixture(scope="module")
def split():
    training, validation = draw_split(np.random.default_rng(0), 4, 1000, -5.0)
    return flatten(training.matrices), training.occupied, validation


def test_exported_network_agrees_with_torch(split):
    inputs, occupied, validation = split
    network = train(inputs, occupied, Recipe(epochs=8), seed=0)
    expected = network.log_odds(flatten(validation.matrices))
    assert np.mean((expected > 0) == validation.occupied) > 0.95
    actual = log_odds(network.export(), flatten(validation.matrices))
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_training_repeats_and_every_ablation_changes_it(split):
    inputs, occupied, _ = split
    recipe = Recipe(epochs=2)
    outputs = [
        train(inputs[::10], occupied[::10], each, seed=0).log_odds(inputs).tobytes()
        for each in (recipe, recipe, *ablations(recipe).values())
    ]
    assert outputs[0] == outputs[1]
    assert len(set(outputs)) == 7
