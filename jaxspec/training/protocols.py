"""Published ways to divide and score a data set. Each is a variant of every config."""

from typing import Any

# Can and Timofte, "An efficient CNN for spectral reconstruction from RGB images", 2018.
_CAVE_FOLDS = {
    "A": """balloons beads cd cloth fake_and_real_food fake_and_real_lemon_slices
        fake_and_real_peppers fake_and_real_strawberries fake_and_real_sushi fake_and_real_tomatoes
        hairs paints sponges stuffed_toys superballs thread_spools""",
    "B": """chart_and_stuffed_toy clay egyptian_statue face fake_and_real_beers fake_and_real_lemons
        feathers flowers glass_tiles jelly_beans oil_painting photo_and_face pompoms
        real_and_fake_apples real_and_fake_peppers watercolors""",
}
_REAL_WORLD = {"data.track": "real_world", "scoring.flip": True}

TRACKS: dict[str, dict[str, Any]] = {
    "ntire2018_clean": {"data.challenge": "ntire2018", "data.track": "clean"},
    "ntire2018_real_world": {"data.challenge": "ntire2018", **_REAL_WORLD},
    "ntire2020_clean": {"data.challenge": "ntire2020", "data.track": "clean"},
    "ntire2020_real_world": {"data.challenge": "ntire2020", **_REAL_WORLD},
    "arad_1k": {"data.challenge": "arad_1k", "scoring.border": 128},
}
"""The challenges' tracks, as values by dotted key."""

PROTOCOLS: dict[str, dict[str, Any]] = TRACKS | {
    "cave": {"data.quantity": "reflectance"},
    "cave_two_fold": {
        "data.quantity": "reflectance",
        "data.folds": {
            fold: tuple(f"{name}_ms" for name in names.split())
            for fold, names in _CAVE_FOLDS.items()
        },
        "data.simulate": True,
        "data.rgb.recipe": "float",
        "scoring.border": 10,
        "scoring.clip": 1.0,
        "scoring.rmse_scale": 255.0,
    },
    "validate_on_test": {"data.validate_on_test": True},
}
"""The same, with the other protocols."""
