"""The files are synthetic, in the forms of the challenges' downloads."""

import h5py
import numpy as np
import pytest
import scipy.io
from PIL import Image

from jaxspec.errors import InputError
from jaxspec.runs.configs import load_config
from jaxspec.workflows.scene_data import training_splits

HEIGHT, WIDTH = 12, 18
BANDS = np.arange(400, 701, 10)


def cube(number):
    """Rises differently along each axis, so that any exchange of axes shows."""
    rows, columns, bands = np.indices((HEIGHT, WIDTH, len(BANDS)))
    return 0.1 + 0.03 * rows + 0.01 * columns + 0.005 * bands + 0.02 * np.sin(number * rows)


def image(number, gain):
    return (gain * cube(number)[..., [25, 15, 5]]).astype(np.uint8)


def place(root, folder, name):
    (root / folder).mkdir(parents=True, exist_ok=True)
    return root / folder / name


def save_v73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in arrays.items():
            file[name] = np.atleast_2d(values).T


def ntire2018(root):
    for number, part in {1: "Train1", 2: "Train1", 204: "Train2", 257: "Validate"}.items():
        name, folder = f"BGU_HS_{number:05}", f"NTIRE2018_{part}_"
        save_v73(place(root, folder + "Spectral", f"{name}.mat"), rad=4095 * cube(number))
        Image.fromarray(image(number, 250)).save(place(root, folder + "Clean", f"{name}_clean.png"))
        path = place(root, folder + "RealWorld", f"{name}_camera.jpg")
        Image.fromarray(image(number, 150)).save(path, quality=98)


def ntire2020(root):
    for number in (1, 2, 204, 340, 451):
        name = f"ARAD_HS_{number:04}"
        folder = f"NTIRE2020_{'Train' if number < 451 else 'Validation'}_"
        path = place(root, f"{folder}Spectral/{folder}Spectral", f"{name}.mat")
        scipy.io.savemat(path, {"cube": cube(number), "bands": BANDS, "norm_factor": 3.0})
        Image.fromarray(image(number, 250)).save(place(root, folder + "Clean", f"{name}_clean.png"))
        path = place(root, folder + "RealWorld", f"{name}_RealWorld.jpg")
        Image.fromarray(image(number, 150)).save(path, quality=98)


def arad_1k(root, cubes="spectral"):
    for number in (1, 2, 204, 314, 901):
        name, part = (
            f"ARAD_1K_{number:04}",
            "Valid" if number > 900 and cubes != "Spec" else "Train",
        )
        path = place(root, f"{part}_{cubes}", f"{name}.mat")
        save_v73(path, cube=cube(number), bands=BANDS, norm_factor=3.0)
        Image.fromarray(image(number, 150)).save(
            place(root, f"{part}_RGB", f"{name}.jpg"), quality=98
        )


def as_mstpp_keeps_it(root):
    arad_1k(root, "Spec")
    place(root, "split_txt", "valid_list.txt").write_text("ARAD_1K_0901\n")


def load(root, variant="paper", **changes):
    settings = load_config(f"configs/drnda.py:{variant}").data.to_dict()
    return training_splits(settings | changes, root, None)


@pytest.mark.parametrize(
    ("write", "variant", "gain", "tested"),
    [
        (ntire2018, "ntire2018_clean", 250, 257),
        (ntire2018, "ntire2018_real_world", 150, 257),
        (ntire2020, "ntire2020_clean", 250, 451),
        (ntire2020, "small+ntire2020_real_world", 150, 451),
        (arad_1k, "arad_1k", 150, 901),
        (as_mstpp_keeps_it, "paper", 150, 901),
    ],
)
def test_a_download_loads_with_its_axes_scale_and_splits(write, variant, gain, tested, tmp_path):
    write(tmp_path)
    splits = load(tmp_path, variant)
    numbers = {split: [int(s.name.split("_")[2]) for s in one] for split, one in splits.items()}
    assert numbers["test"] == [tested]
    assert (len(numbers["valid"]), sorted(numbers["train"] + numbers["valid"])) == (1, [1, 2, 204])
    for split, scenes in splits.items():
        for scene, number in zip(scenes, numbers[split], strict=True):
            rgb, loaded = scene.open()
            np.testing.assert_allclose(loaded.values, cube(number), rtol=1e-6)
            np.testing.assert_allclose(255 * rgb, image(number, gain), atol=4)
            np.testing.assert_array_equal(loaded.wavelengths, BANDS)


def test_the_track_and_the_challenge_are_not_guessed(tmp_path):
    ntire2020(tmp_path)
    with pytest.raises(InputError, match=r"both tracks.*ntire2020_clean"):
        load(tmp_path)
    with pytest.raises(InputError, match="for ntire2018"):
        load(tmp_path, "ntire2018_clean")


def test_unpaired_scenes_are_all_named(tmp_path):
    ntire2018(tmp_path)
    for name in ("BGU_HS_00002.mat", "BGU_HS_00257_clean.png"):
        next(tmp_path.rglob(name)).unlink()
    with pytest.raises(InputError, match=r"00002 has no cube\s+BGU_HS_00257 has no image"):
        load(tmp_path, "ntire2018_clean")
    assert len(load(tmp_path, simulate=True)["test"]) == 1


def test_training_scenes_never_stand_in_for_the_official_test(tmp_path):
    arad_1k(tmp_path)
    for path in tmp_path.glob("Valid*/*"):
        path.unlink()
    assert [len(scenes) for scenes in load(tmp_path).values()] == [2, 1, 0]


def test_simulate_takes_a_download_and_spares_its_images(run, tmp_path):
    ntire2018(tmp_path / "old")
    assert "4 images" in run("simulate", "old", "--out", "rgb")[1]
    green = np.asarray(Image.open("rgb/BGU_HS_00001.png"))[..., 1]
    np.testing.assert_allclose(green, 254 * cube(1)[..., 15], atol=2)
    arad_1k(tmp_path / "new")
    command = "simulate", "new", "--recipe", "ntire2022", "--out", "new/Train_RGB", "--overwrite"
    assert "never replaced" in run(*command)[2]


def test_a_prepared_set_keeps_its_track(run, tmp_path):
    ntire2020(tmp_path / "download")
    run("prepare", "download", "--config.data.track=clean", "--out", "set")
    assert {scene.track for scene in load(tmp_path / "set")["test"]} == {"ntire2020_clean"}
    with pytest.raises(InputError, match="prepared from ntire2020_clean"):
        load(tmp_path / "set", "ntire2020_real_world")
