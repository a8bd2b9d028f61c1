import numpy as np

from jaxspec.datasets.checks import check_splits
from jaxspec.datasets.chips import munsell_chips
from jaxspec.io.tables.reading import read_table
from tests.builders import WAVELENGTHS, synthetic_splits


def test_synthetic_scenes_are_repeatable_distinct_and_labelled():
    splits, again = (synthetic_splits(WAVELENGTHS) for _ in range(2))
    check_splits(splits)
    assert [s.cube_hash for s in splits["test"]] == [s.cube_hash for s in again["test"]]
    for scene in (scene for scenes in splits.values() for scene in scenes):
        values = scene.open()[1].values
        assert scene.synthetic
        assert 0 < values.min() < values.max() <= 1


def test_the_chips_have_no_duplicate():
    chips = munsell_chips()
    assert len(np.unique(chips.values, axis=0)) == len(set(chips.names)) == 1268


def test_the_chips_match_the_published_table(real_data):
    chips, table = munsell_chips(), read_table(real_data / "spectra/munsell_matte_1269.csv").spectra
    rows = [table.names.index(name) for name in chips.names]
    np.testing.assert_allclose(chips.values, table.values[rows], atol=1e-4)
