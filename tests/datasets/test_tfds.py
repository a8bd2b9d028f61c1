import struct

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from jaxspec.errors import InputError
from jaxspec.training.defaults import scene_config
from jaxspec.workflows.scene_data import training_splits
from tests.builders import smooth_spectra, write_scenes

SETTINGS = scene_config().data.to_dict()


def contents(folder, **changes):
    splits = training_splits(SETTINGS | changes, folder, None)
    return {
        split: [(s.name, s.cube_hash, s.rgb_hash, s.encoding, list(s.wavelengths)) for s in scenes]
        for split, scenes in splits.items()
    }


@pytest.mark.parametrize("paired", [False, True])
def test_a_prepared_set_holds_the_same_scenes(paired, run, tmp_path):
    write_scenes(tmp_path / "data", 3)
    write_scenes(tmp_path / "data", 2, seed=1, size=(20, 11))
    for path in tmp_path.glob("data/*.npy") if paired else []:
        rgb = (255 * np.load(path)[..., [5, 3, 1]]).astype(np.uint8)
        Image.fromarray(rgb).save(path.with_suffix(".png"))
    assert "3 train, 1 valid, 1 test" in run("prepare", "data", "--out", "set")[1]
    assert contents(tmp_path / "set") == contents(tmp_path / "data")
    assert contents(tmp_path / "set", white=4.0) == contents(tmp_path / "data")
    example = tfds.builder_from_directory(tmp_path / "set").as_data_source("validation")[0]
    original = np.load(tmp_path / "data" / f"{example['name'].decode()}.npy")
    np.testing.assert_array_equal(example["cube"], original)
    assert "--overwrite" in run("prepare", "data", "--out", "set")[2]
    assert "something else" in run("prepare", "set", "--out", "data", "--overwrite")[2]


@pytest.fixture
def foreign(tmp_path, rng):
    """Another's data set: TFRecords of 16-bit cubes with no names, wavelengths or splits."""
    cubes = (65535 * smooth_spectra(rng, (4, 12, 15), np.arange(28))).astype(np.uint16)
    tensor = tfds.features.Tensor(shape=(12, 15, 28), dtype=np.uint16)
    features = tfds.features.FeaturesDict({"cube": tensor})
    (folder := tmp_path / "other" / "1.0.0").mkdir(parents=True)
    records = [features.serialize_example({"cube": cube}) for cube in cubes]
    framed = b"".join(struct.pack("<QI", len(r), 0) + r + bytes(4) for r in records)
    (folder / "other-train.tfrecord-00000-of-00001").write_bytes(framed)
    split = tfds.core.SplitInfo(name="train", shard_lengths=[4], num_bytes=len(framed))
    tfds.folder_dataset.write_metadata(
        data_dir=folder, features=features, split_infos=[split], check_data=False
    )
    return folder, cubes


def test_anothers_tfrecords_are_read(foreign):
    folder, cubes = foreign
    splits = training_splits(SETTINGS | {"wavelengths": (430, 700, 10)}, folder.parent, None)
    scenes = sorted((s for split in splits.values() for s in split), key=lambda scene: scene.name)
    np.testing.assert_allclose([s.open()[1].values for s in scenes], cubes / 65535, rtol=1e-6)


def test_a_feature_that_names_other_code_is_refused(foreign):
    path = foreign[0] / "features.json"
    path.write_text(path.read_text().replace("tensorflow_datasets.core.features.tensor_", "this."))
    with pytest.raises(InputError, match="will not run"):
        contents(foreign[0])


def test_anothers_parquet_is_read(tmp_path, rng):
    cubes = smooth_spectra(rng, (4, 12, 15), np.arange(28)).astype(np.float32)
    tensor = tfds.features.Tensor(shape=(12, 15, 28), dtype=np.float32)

    class Other(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = tfds.features.FeaturesDict({"cube": tensor})
            return tfds.core.DatasetInfo(builder=self, features=features, disable_shuffling=True)

        def _split_generators(self, _):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            return enumerate({"cube": cube} for cube in cubes)

    offline = tfds.download.DownloadConfig(try_download_gcs=False)
    Other(data_dir=tmp_path, file_format="parquet").download_and_prepare(download_config=offline)
    splits = training_splits(SETTINGS | {"wavelengths": (430, 700, 10)}, tmp_path, None)
    scenes = sorted((s for split in splits.values() for s in split), key=lambda scene: scene.name)
    np.testing.assert_array_equal([s.open()[1].values for s in scenes], cubes)
