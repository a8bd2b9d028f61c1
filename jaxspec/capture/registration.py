"""Aligning two cameras' photographs of one flat object."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float

from jaxspec.capture.preview import preview, transform
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph

_PREVIEW = 2000
_FEWEST_MATCHES = 15
_TOLERANCE = 1.5


class Registration(NamedTuple):
    """The homography from one photograph's pixels to another's."""

    matrix: Float[np.ndarray, "3 3"]
    error: float | None = None
    """The RMS distance that is left between matched details, in the first photograph's pixels."""

    @classmethod
    def through(
        cls, first: Float[np.ndarray, "points 2"], other: Float[np.ndarray, "points 2"]
    ) -> "Registration":
        """Fit to the pixels (x, y) of the same points in both."""
        matrix = cv2.findHomography(first, other)[0]
        errors = transform(np.linalg.inv(matrix), other) - first
        return cls(matrix, float(np.sqrt(np.mean(np.sum(errors**2, 1)))))


def register(first: Photograph, other: Photograph) -> Registration:
    """Align two photographs by the details that they share."""
    (small, into_first), (other_small, into_other) = (preview(p, _PREVIEW) for p in (first, other))
    source, target = _matches(small, other_small)
    if len(source) >= _FEWEST_MATCHES:
        matrix, agreeing = cv2.findHomography(source, target, cv2.RANSAC, _TOLERANCE)
        kept = np.zeros(len(source), bool) if matrix is None else agreeing.ravel() > 0
        # Many details that all match one agree on a map that collapses the image.
        if len(np.unique(target[kept].round(), axis=0)) >= max(_FEWEST_MATCHES, 0.15 * len(kept)):
            return Registration.through(
                transform(np.linalg.inv(into_first), source[kept]),
                transform(np.linalg.inv(into_other), target[kept]),
            )
    raise InputError(
        f"{other.name} cannot be aligned with {first.name}: too few details match. "
        "They must show the same flat object; if they are aligned already, pass --aligned"
    )


def _matches(first: np.ndarray, other: np.ndarray) -> Float[np.ndarray, "2 matches 2"]:
    """Return the pixels (x, y) of like details in two previews."""
    sift = cv2.SIFT.create(8000, contrastThreshold=0.02, enable_precise_upscale=True)
    (points, features), (other_points, other_features) = (
        sift.detectAndCompute(cv2.cvtColor(one, cv2.COLOR_RGB2GRAY), None) for one in (first, other)
    )
    if min(len(points), len(other_points)) < _FEWEST_MATCHES:
        return np.zeros((2, 0, 2))
    nearest = cv2.BFMatcher().knnMatch(features, other_features, k=2)
    # Lowe's test: a match counts only if it is clearly the best.
    matches = [best for best, second in nearest if best.distance < 0.75 * second.distance]
    pairs = [(points[one.queryIdx].pt, other_points[one.trainIdx].pt) for one in matches]
    return np.array(pairs).reshape(-1, 2, 2).swapaxes(0, 1).copy()
