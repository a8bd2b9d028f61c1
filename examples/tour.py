"""A researcher's first hour, in cells for a notebook or an editor: python examples/tour.py

It runs on the built-in synthetic scenes, whose scores say nothing of real ones. Set DATA for yours.
"""

# %% Settings
import tempfile
from pathlib import Path

import numpy as np

from jaxspec import api

DATA = None
STEPS = 200
runs = Path(tempfile.mkdtemp(prefix="jaxspec-tour-"))
api.tune_process()

# %% Train the network and the loss of my_network.py, and a polynomial to compare them with
config = api.load_config(Path(__file__).with_name("my_network.py"), {"steps": STEPS})
print(api.train(config, runs / "mine", DATA))
print(api.train(api.load_config("configs/polynomial.py"), runs / "cubic", DATA))


# %% Score both, and their ensemble, by the usual metrics and one more
@api.register_metric("worst")
def worst(prediction: np.ndarray, truth: np.ndarray) -> float:
    """Return the largest error of any value."""
    return np.abs(prediction - truth).max()


scores = api.evaluate([runs / "mine", runs / "cubic"], DATA)
for name, member in scores.members.items():
    print(Path(name).name, member.mean)
print("ensemble", scores.model.mean)

# %% A model is an object, and its network is a plain Flax module
model = api.load_model(runs / "mine")
image = np.random.default_rng(0).random((24, 32, 3), np.float32)
np.testing.assert_allclose(model.predict(image).spectra, model.network(image[None])[0], atol=1e-5)
print(model.info.channels, "to", len(model.info.wavelengths), "bands")

# %% Fine-tune for two cameras at once. The first layer no longer fits, and starts afresh
config.data.rgb.camera = "nikon_5100+canon_5d_mark_ii"
config.data.simulate = True
print(api.train(config, runs / "six-channels", DATA, init=model))

# %% One page, with a section for each kind of input
report = api.report([model, runs / "cubic", runs / "six-channels"], data=DATA)
print(report.tables["models"][["task", "parameters", "mrae", "worst"]])
print("open", report.page)
