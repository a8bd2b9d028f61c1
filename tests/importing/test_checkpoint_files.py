"""The forms of checkpoint that are read, and what is said of those that are not."""

import pickle
import sys
import zipfile

import jax.numpy as jnp
import numpy as np
import pytest
from safetensors.numpy import save_file

from jaxspec.errors import InputError
from jaxspec.importing.checkpoint import read_checkpoint
from jaxspec.importing.files import read_tensors
from tests.references import state_dicts


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def state(rng):
    """The tensors of a small EDSR."""
    layers = state_dicts.Layers(rng)
    state_dicts.edsr(layers, np.zeros((1, 1, 3)), bands=5, channels=4, blocks=4)
    return layers.state


@pytest.fixture
def refusal(tmp_path):
    """Saves tensors, and returns the message with which they are refused."""

    def refuse(tensors):
        save_file(tensors, tmp_path / "weights.safetensors")
        with pytest.raises(InputError, match=r"weights\.safetensors") as caught:
            read_checkpoint(tmp_path / "weights.safetensors")
        return str(caught.value)

    return refuse


@pytest.mark.parametrize(
    ("prefix", "key"), [("", None), ("module.", "state_dict"), ("_orig_mod.module.", "model")]
)
def test_pytorchs_forms_give_the_same_tensors(prefix, key, torch, state, tmp_path):
    contents = {prefix + name: torch.tensor(values) for name, values in state.items()}
    if key:
        optimizer = {"state": {0: {"exp_avg": torch.zeros(2)}}, "param_groups": [{"lr": 1e-4}]}
        contents = {"epoch": 3, "iter": 3000, key: contents, "optimizer": optimizer}
    torch.save(contents, tmp_path / "net.pkl")
    np.testing.assert_equal(read_tensors(tmp_path / "net.pkl"), state)


def test_the_legacy_format_is_read_if_pytorch_can_do_so_safely(torch, tmp_path):
    path = tmp_path / "old.pth"
    torch.save({"w": torch.ones(2)}, path, _use_new_zipfile_serialization=False)
    try:
        torch.load(path, weights_only=True)
    except pickle.UnpicklingError:
        with pytest.raises(InputError, match=r"before PyTorch 1\.6.*save it anew"):
            read_tensors(path)
    else:
        np.testing.assert_equal(read_tensors(path), {"w": np.ones(2)})


@pytest.mark.parametrize("suffix", ["safetensors", "pth"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_every_precision_becomes_float32(dtype, suffix, tmp_path):
    values = np.float32([[1.5, -0.375], [96, 0]])
    path = tmp_path / f"net.{suffix}"
    if suffix == "pth":
        torch = pytest.importorskip("torch")
        torch.save({"w": torch.nn.Parameter(torch.tensor(values).to(getattr(torch, dtype)))}, path)
    else:
        save_file({"w": values.astype(jnp.dtype(dtype))}, path)
    np.testing.assert_array_equal(read_tensors(path)["w"], values, strict=True)


def test_only_pytorchs_files_need_pytorch(state, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    save_file(state, tmp_path / "net.safetensors")
    assert read_checkpoint(tmp_path / "net.safetensors").network["blocks"] == 4
    (tmp_path / "net.pth").touch()
    with pytest.raises(InputError, match=r"pip install '\.\[torch\]'"):
        read_checkpoint(tmp_path / "net.pth")


def test_a_files_code_is_not_run(torch, tmp_path):
    marker = tmp_path / "ran"

    class Touches:
        def __reduce__(self):
            return open, (str(marker), "w")

    contents = {"state_dict": {"w": torch.ones(1)}, "hook": Touches()}
    torch.save(contents, tmp_path / "net.pth")
    with pytest.raises(InputError, match=r"running .*open, and jaxspec never runs a file's code"):
        read_checkpoint(tmp_path / "net.pth")
    assert not marker.exists()


def test_a_whole_pickled_model_is_refused_with_the_cure(torch, tmp_path):
    torch.save(torch.nn.Linear(2, 2), tmp_path / "net.pt")
    with pytest.raises(InputError, match=r"Linear.*torch\.save\(model\.state_dict\(\)"):
        read_checkpoint(tmp_path / "net.pt")


@pytest.mark.parametrize("form", ["safetensors", "pth"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.9])
def test_a_file_that_is_cut_short_is_refused(form, kept, state, tmp_path):
    path = tmp_path / f"net.{form}"
    if form == "safetensors":
        save_file(state, path)
    else:
        torch = pytest.importorskip("torch")
        tensors = {name: torch.tensor(values) for name, values in state.items()}
        torch.save(tensors, path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match="is damaged or cut short"):
        read_checkpoint(path)


def test_a_changed_byte_is_noticed(torch, tmp_path):
    path = tmp_path / "net.pth"
    torch.save({"w": torch.full((4,), 1.5)}, path)
    path.write_bytes(path.read_bytes().replace(np.float32(1.5).tobytes(), bytes(4), 1))
    with pytest.raises(InputError, match="is damaged"):
        read_tensors(path)


def test_a_file_that_is_no_checkpoint_is_refused(torch, tmp_path):
    path = tmp_path / "net.pth"
    for contents, message in [
        (torch.ones(3), "holds a Tensor, not a state dict"),
        ({}, "holds no tensors"),
        ({"epoch": 1, "weights": {}}, "not tensors:\n  epoch\n  weights"),
        ({"w": torch.ones(2, dtype=torch.complex64)}, "w is of the unsupported type"),
        ({"w": torch.ones(1), "module.w": torch.ones(1)}, "holds w twice"),
    ]:
        torch.save(contents, path)
        with pytest.raises(InputError, match=message):
            read_checkpoint(path)
    path.write_text("<html>Quota exceeded</html>")
    with pytest.raises(InputError, match="is not a PyTorch checkpoint") as caught:
        read_checkpoint(path)
    assert "weights_only" not in str(caught.value)
    with pytest.raises(InputError, match=r"must end in \.pth"):
        read_checkpoint(path.rename(tmp_path / "net.onnx"))
    with pytest.raises(InputError, match="does not exist"):
        read_checkpoint(path)


def test_a_file_cannot_claim_much_more_than_it_holds(torch, tmp_path):
    torch.save({"w": torch.ones(1).expand(10**6, 10**6)}, tmp_path / "view.pth")
    with zipfile.ZipFile(tmp_path / "packed.pth", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("archive/data/0", bytes(10**6))
    for name in ("view.pth", "packed.pth"):
        with pytest.raises(InputError, match=r"it claims [\d,]+ bytes"):
            read_checkpoint(tmp_path / name)


def test_missing_and_surplus_tensors_are_named(state, refusal):
    del state["body.1.body.2.bias"]
    message = refusal(state | {"sub_mean.weight": np.ones(3, np.float32)})
    assert message.endswith(
        "nearest to EDSR, but:\n  missing: body.1.body.2.bias\n  surplus: sub_mean.weight"
    )


def test_a_missing_block_is_not_taken_for_a_shallower_network(state, refusal):
    message = refusal({name: one for name, one in state.items() if not name.startswith("body.1.")})
    assert message.count("missing: body.1.") == 4
    assert "surplus" not in message


def test_a_missing_tensor_that_gives_a_size_is_named(state, refusal):
    del state["head.0.weight"]
    assert "missing: head.0.weight" in refusal(state)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("body.4.weight", np.ones((4, 4, 5, 5)), "body.4.weight is (4, 4, 5, 5), not (4, 4, 3, 3)"),
        ("head.0.weight", np.ones(4), "wrong shape: head.0.weight is (4,)"),
        ("head.0.weight", np.ones((10**9, 0, 3, 3)), "wrong shape: head.0.weight"),
        ("head.0.weight", np.ones((10**5, 1, 1, 1)), "too wide for the other tensors"),
        ("body.999999999.body.0.bias", np.ones(4), "surplus: body.999999999.body.0.bias"),
        ("tail.0.bias", np.ones(5, np.int32), "tail.0.bias is int32, not floating-point"),
        ("tail.0.bias", np.full(5, np.nan), "not finite, in:\n  tail.0.bias"),
        ("tail.0.bias", np.full(5, 1e300), "not finite, in:\n  tail.0.bias"),
    ],
)
def test_a_wrong_tensor_is_named(name, values, expected, state, refusal):
    assert expected in refusal(state | {name: values})


def test_levels_that_no_tensor_is_wide_enough_for_are_refused(rng, refusal):
    layers = state_dicts.Layers(rng)
    state_dicts.mst(layers, rng.random((8, 8, 3)), bands=2, blocks=(1, 1), expansion=1)
    claimed = {f"encoder_layers.{level}.1.weight": np.ones(1) for level in range(1, 60)}
    assert "wide enough for 60 levels" in refusal(layers.state | claimed)


def test_another_network_is_refused_with_those_that_are_known(refusal):
    message = refusal({"fc.weight": np.ones((2, 2)), "fc.bias": np.ones(2)})
    assert "fc.weight" in message
    assert "AWAN, EDSR" in message
