import numpy as np
import pytest
from flax import nnx

from jaxspec.errors import InputError
from jaxspec.networks import HSCNND, HSCNNR, PDFN, MSTPlusPlus
from jaxspec.networks.layers import normal_parameter


def assert_normal(weights, deviation):
    weights = np.asarray(weights[...])
    assert weights.std() == pytest.approx(deviation, rel=0.06)
    # A uniform distribution ends at 1.73 deviations.
    assert np.abs(weights).max() > 2 * deviation


def test_normal_weights_are_cut_and_the_same_under_jit():
    def draw(rngs):
        return [normal_parameter((4000,), 3.0, rngs=rngs, cut=2.0)[...] for _ in range(2)]

    first, second = draw(nnx.Rngs(1))
    assert 5.9 < np.abs(first).max() <= 6
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.05
    np.testing.assert_array_equal(nnx.jit(draw)(nnx.Rngs(1)), [first, second])


def test_mstpps_authors_start_only_its_linear_layers_normal():
    stage = MSTPlusPlus(3, 31, rngs=nnx.Rngs(0), stages=1, initialisation="normal").stages[0]
    for block in (stage.down[1], stage.bottom, stage.up[0]):
        attention = block.attention
        for layer in (attention.query, attention.key, attention.value, attention.output):
            assert_normal(layer.kernel, 0.02)
        assert not attention.output.bias[...].any()
    assert np.abs(stage.bottom.widen.kernel[...]).max() == pytest.approx(124**-0.5, rel=0.01)
    # PyTorch counts a transposed convolution's fan-in on its outputs.
    for weights in (stage.double[0].conv.kernel, stage.double[0].bias):
        assert np.abs(weights[...]).max() == pytest.approx((4 * 62) ** -0.5, rel=0.1)


def test_hscnn_d_starts_by_its_fan_in_with_an_output_near_zero():
    network = HSCNND(3, 31, rngs=nnx.Rngs(0), blocks=1, towers=1, initialisation="he")
    conv = network.towers[0].blocks[0].fork.wide[1]
    assert_normal(conv.kernel, (2 / (9 * 64)) ** 0.5)
    assert_normal(network.output.kernel, 0.00088)
    assert not conv.bias[...].any()


def test_hscnn_r_and_pdfn_start_by_their_fan_out():
    residual = HSCNNR(3, 8, rngs=nnx.Rngs(0), channels=32, blocks=2, initialisation="he")
    assert_normal(residual.output.kernel, (2 / (9 * 8)) ** 0.5)
    first, second = residual.blocks.links.first.kernel[...]
    assert_normal(second, (2 / (9 * 32)) ** 0.5)
    assert (first != second).all()
    assert residual.output.bias[...].all()
    mixture = PDFN(3, 4, rngs=nnx.Rngs(0), channels=8, stages=1, initialisation="he")
    assert_normal(mixture.last.seconds[2].kernel, (2 / (121 * 4)) ** 0.5)


@pytest.mark.parametrize("network", [HSCNND, HSCNNR, PDFN, MSTPlusPlus])
def test_an_unknown_initialisation_is_refused(network):
    with pytest.raises(InputError, match=r"network\.initialisation must be one of uniform, "):
        network(3, 5, rngs=nnx.Rngs(0), initialisation="xavier")
