"""State dicts in the authors' form give the authors' outputs, here from NumPy references."""

import numpy as np
import pytest
from flax import nnx
from safetensors.numpy import save_file

from jaxspec.errors import InputError
from jaxspec.importing.checkpoint import read_checkpoint
from jaxspec.registry import NETWORKS
from tests.networks.comparing import apply, assert_close
from tests.references import state_dicts

SIZES = {
    "edsr": {"channels": 6, "blocks": 3},
    "hscnn_plus": {"channels": 4, "blocks": 2},
    "hdran": {
        "channels": 6,
        "blocks": 2,
        "reduction": 3,
        "volume_channels": 4,
        "volume_blocks": 3,
    },
    "mstpp": {"stages": 2, "levels": 1, "expansion": 3},
    "mst": {"blocks": (1, 1, 2), "expansion": 2},
    "restormer": {
        "channels": 4,
        "blocks": (1, 1, 1, 2),
        "heads": (2, 1, 4, 2),
        "refinement_blocks": 1,
        "expansion": 1.7,
    },
}


def imported(path):
    checkpoint = read_checkpoint(path)
    settings = dict(checkpoint.network)
    build = NETWORKS[settings.pop("name")].value
    network = build(checkpoint.inputs, checkpoint.bands, rngs=nnx.Rngs(0), **settings)
    checkpoint.load_into(network)
    return checkpoint, network


@pytest.mark.parametrize("name", SIZES)
def test_a_state_dict_gives_its_sizes_and_its_output(name, rng, tmp_path):
    layers = state_dicts.Layers(rng)
    images = rng.random((2, 13, 18, 4), np.float32)
    expected = [getattr(state_dicts, name)(layers, image, 5, **SIZES[name]) for image in images]
    save_file(layers.state, tmp_path / "weights.safetensors")

    checkpoint, network = imported(tmp_path / "weights.safetensors")
    ours = (
        {"name": "hscnn_d", "towers": 1, "bias": False} if name == "hscnn_plus" else {"name": name}
    )
    assert checkpoint.network == ours | SIZES[name]
    assert (checkpoint.inputs, checkpoint.bands) == (4, 5)
    assert checkpoint.input_scaling == ("unit" if name == "hdran" else "min_max")
    assert_close(apply(network, images), np.array(expected))


@pytest.mark.parametrize("name", ["awan", "mstpp"])
def test_a_file_in_the_released_form_gives_its_stored_output(name, real_data):
    pytest.importorskip("torch")
    checkpoint, network = imported(real_data / "checkpoints" / f"{name}.pth")
    stored = np.load(real_data / "checkpoints" / f"{name}.npz")
    image = np.float32(stored["image"])
    scaled = {"unit": image / 255, "min_max": (image - image.min()) / np.ptp(image)}
    assert_close(apply(network, scaled[checkpoint.input_scaling][None])[0], stored["output"], 1e-5)


@pytest.mark.parametrize(
    ("channels", "source", "scaling", "config"),
    [
        (96, "MST++'s zoo", "min_max", "awan.py:zoo"),
        (40, "AWAN's own repository", "unit", "awan.py:paper"),
    ],
)
def test_awans_width_tells_who_trained_it(channels, source, scaling, config, rng, tmp_path):
    save_file(state_dicts.awan_state(rng, channels, 1), tmp_path / "awan.safetensors")
    checkpoint = read_checkpoint(tmp_path / "awan.safetensors")
    assert checkpoint.network == {
        "name": "awan",
        "channels": channels,
        "blocks": 1,
        "reduction": 16,
    }
    assert (checkpoint.source, checkpoint.input_scaling) == (source, scaling)
    assert checkpoint.config == config


def test_awan_loads_by_position_under_other_names_and_by_name_in_another_order(rng, tmp_path):
    torch = pytest.importorskip("torch")

    def weights(items):
        torch.save({name: torch.tensor(values) for name, values in items}, tmp_path / "awan.pth")
        return read_checkpoint(tmp_path / "awan.pth").weights

    items = list(state_dicts.awan_state(rng, 16, 2).items())
    expected = weights(items)
    renamed = [(f"layer{index}.weight", values) for index, (_, values) in enumerate(items)]
    np.testing.assert_equal(weights(renamed), expected)
    # These two have one shape, so that only their names tell them apart.
    items[3], items[5] = items[5], items[3]
    np.testing.assert_equal(weights(items), expected)
    with pytest.raises(InputError, match="no network that can be imported"):
        weights(renamed[:-1])


def test_weights_go_only_into_a_network_of_their_sizes(rng, tmp_path):
    save_file(state_dicts.awan_state(rng, 16, 1), tmp_path / "awan.safetensors")
    deeper = NETWORKS["awan"].value(3, 16, rngs=nnx.Rngs(0), channels=16, blocks=2)
    with pytest.raises(InputError, match=r"fit only .*'blocks': 1"):
        read_checkpoint(tmp_path / "awan.safetensors").load_into(deeper)
