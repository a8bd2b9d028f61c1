"""A chart's photograph, marked with what was sampled."""

from collections.abc import Sequence

import cv2
import numpy as np

from jaxspec.capture.charts import Detection
from jaxspec.capture.preview import preview, transform
from jaxspec.io.images import encode_image
from jaxspec.io.photographs import Photograph
from jaxspec.spectra.colorimetry import srgb_encode

_SIZE = 2400
_USED, _CLIPPED, _BLACK, _WHITE = (0, 255, 0), (255, 0, 0), (0, 0, 0), (255, 255, 255)


def draw_overlay(photo: Photograph, seen: Detection, names: Sequence[str] = ()) -> bytes:
    """Return a JPEG of the chart's surroundings. Each sampled area holds a dot of its reference."""
    image, into_image = preview(photo, _SIZE)
    outlines = transform(into_image, seen.outlines)
    side = float(np.linalg.norm(outlines[0, 1] - outlines[0, 0]))
    colours = np.round(255 * srgb_encode(seen.chart.colours)).tolist()
    for index, outline in enumerate(np.round(outlines).astype(np.int32, order="C")):
        x, y = outline.mean(0).astype(int).tolist()
        cv2.circle(image, (x, y), round(side / 3), colours[index], -1, cv2.LINE_AA)
        ink = _CLIPPED if seen.clipped[index] else _USED
        cv2.polylines(image, [outline], True, ink, 2, cv2.LINE_AA)
        if seen.clipped[index]:
            cv2.polylines(image, [outline[[0, 2]], outline[[1, 3]]], False, ink, 2, cv2.LINE_AA)
        label = names[index][:8] if names else str(index + 1)
        place = x - round(side / 2), y + round(side)
        shade = _BLACK if image[y, x].mean() > 110 else _WHITE
        cv2.putText(image, label, place, cv2.FONT_HERSHEY_SIMPLEX, side / 70, shade, 1, cv2.LINE_AA)
    points = outlines.reshape(-1, 2)
    left, top = np.maximum(points.min(0) - 3 * side, 0).astype(int)
    right, bottom = (points.max(0) + 3 * side).astype(int)
    return encode_image(image[top:bottom, left:right], ".jpg")
