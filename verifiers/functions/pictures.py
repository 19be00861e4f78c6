"""Compares images by appearance, because apps rescale and recompress what they send.

Each comparison has a band in which it answers None: it does not call a doubtful pair either way.
"""

import io
import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps

from afteraction.schemas import limits
from afteraction.schemas.errors import QueryError

Pixels = np.ndarray[Any, Any]
Box = tuple[float, float, float, float]

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP")
# The difference of the worst patch, on a scale of 0 to 1.
_SAME_BELOW, _DIFFERENT_ABOVE = 0.09, 0.14
# The correlation between a crop and the part of the original where it fits best.
_FOUND_ABOVE, _ABSENT_BELOW = 0.8, 0.72
# The longer side, in pixels, of the original in the coarse sweep and in the fine one.
_QUICK, _CLOSE = (192, 640), (512, 1600)
_SMALLEST_TEMPLATE = 10
_FLAT_DEVIATION = 2.0
# A larger image is thinned out first, since each step below holds a copy.
_WORKING_PIXELS = 16_000_000


class _Decoded(NamedTuple):
    image: Image.Image
    # How many of the file's pixels lie along one of these.
    scale: float


class _Centred(NamedTuple):
    """Pixels less their mean, with their standard deviation."""

    pixels: Pixels
    deviation: np.floating[Any]


class _Look(NamedTuple):
    """What is compared of a picture. A crop's is worked out once, for the hundred boxes that it is tried in."""

    tone: _Centred
    detail: _Centred


def _decoded(data: bytes) -> _Decoded | None:
    """None for a file that is no image. Raises QueryError past the limit."""
    too_large = QueryError(limits.IMAGE_PIXELS.exceeded("an image"))
    try:
        with warnings.catch_warnings(action="ignore"):
            image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
            if image.width * image.height > limits.IMAGE_PIXELS.value:
                raise too_large
            scale = max(1.0, math.sqrt(image.width * image.height / _WORKING_PIXELS))
            if scale > 1:
                # Any smoother method first copies the whole image.
                size = (math.ceil(image.width / scale), math.ceil(image.height / scale))
                image = image.resize(size, Image.Resampling.NEAREST)
            return _Decoded((ImageOps.exif_transpose(image) or image).convert("RGBA"), scale)
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError):
        return None


def _on(background: str, image: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", image.size, background), image).convert("RGB")


def same_picture(first: bytes, second: bytes) -> bool | None:
    """Whether two files show the same picture, also if one was cut to a centred square. None if either is no image."""
    one, other = _decoded(first), _decoded(second)
    if one is None or other is None:
        return None
    difference = min(_worst_patch(a, b) for a, b in zip(_thumbnails(one.image), _thumbnails(other.image), strict=True))
    return True if difference < _SAME_BELOW else False if difference > _DIFFERENT_ABOVE else None


def _thumbnails(image: Image.Image) -> Iterator[Pixels]:
    # JPEG has no transparency, and apps differ in what they put behind it.
    for background in ("white", "black"):
        flat = _on(background, image)
        yield np.asarray(flat.resize((64, 64), Image.Resampling.LANCZOS), np.float32) / 255
        yield np.asarray(ImageOps.fit(flat, (64, 64), Image.Resampling.LANCZOS), np.float32) / 255


def _worst_patch(one: Pixels, other: Pixels) -> float:
    # JPEG keeps brightness sharp and smears colour, so they are compared at different scales.
    brightness = np.abs(cv2.GaussianBlur(cv2.cvtColor(one - other, cv2.COLOR_RGB2GRAY), (0, 0), 0.7))
    colour = np.abs(cv2.blur(one - other, (10, 10)))
    return max(float(cv2.blur(brightness, (4, 4)).max()), float(colour.max()))


def crop_box(crop_data: bytes, original_data: bytes) -> list[float] | None:
    """Where a crop lies in its original, as `[x, y, width, height]`; empty if it is no part of it."""
    crop_image, original_image = _decoded(crop_data), _decoded(original_data)
    if crop_image is None or original_image is None:
        return None
    crop, original = (np.asarray(_on("white", file.image).convert("L")) for file in (crop_image, original_image))
    if crop.std() < _FLAT_DEVIATION:
        return None
    best = -1.0
    # A narrow crop of fine print needs a closer first look, which takes several times as long.
    for quarter_turns, sides in ((0, _QUICK), (0, _CLOSE), (1, _QUICK), (2, _QUICK), (3, _QUICK)):
        likeness, box = _located(np.ascontiguousarray(np.rot90(crop, quarter_turns)), original, sides)
        if likeness > _FOUND_ABOVE:
            return [round(edge * original_image.scale, 1) for edge in box]
        best = max(best, likeness)
    return [] if best < _ABSENT_BELOW else None


def _located(crop: Pixels, original: Pixels, sides: tuple[int, int]) -> tuple[float, Box]:
    """The best fit over all scales: a coarse sweep, then a fine one around its most promising results."""
    coarse, fine = (_shrunk(original, side) for side in sides)
    crop = _shrunk(crop, sides[1])
    widest = min(1.0, crop.shape[1] / crop.shape[0] * original.shape[0] / original.shape[1])
    look = _look_of(crop)
    rough = [box for share in widest * 0.96 ** np.arange(65) if (box := _fit(crop, coarse, share))]
    promising = sorted(rough, key=lambda box: -_likeness(look, fine, box))[:3]
    refined = set()
    for near in promising:
        for share in {min(widest, near[2] * factor) for factor in np.linspace(0.96, 1.04, 17)}:
            refined.add(_fit(crop, fine, share, near))
    rated = [(_likeness(look, fine, box), box) for box in refined if box]
    likeness, (x, y, w, h) = max(rated, default=(-1.0, (0, 0, 0, 0)))
    height, width = original.shape
    return likeness, (x * width, y * height, w * width, h * height)


def _shrunk(pixels: Pixels, side: int) -> Pixels:
    scale = min(1.0, side / max(pixels.shape))
    return _resized(pixels, pixels.shape[1] * scale, pixels.shape[0] * scale)


def _resized(pixels: Pixels, width: float, height: float) -> Pixels:
    return cv2.resize(pixels, (max(1, round(width)), max(1, round(height))), interpolation=cv2.INTER_AREA)


def _fit(crop: Pixels, scene: Pixels, share: float, near: Box | None = None) -> Box | None:
    """Where the crop fits best if it is that share of the scene's width. Boxes are in shares of the scene."""
    height, width = scene.shape
    template = _resized(crop, share * width, min(height, share * width * crop.shape[0] / crop.shape[1]))
    rows, columns = template.shape
    if min(rows, columns) < _SMALLEST_TEMPLATE:
        return None
    left, top, margin = 0, 0, max(height, width)
    if near:
        margin = 24
        left = max(0, min(width - columns, round(near[0] * width)) - margin)
        top = max(0, min(height - rows, round(near[1] * height)) - margin)
    window = scene[top : top + rows + 2 * margin, left : left + columns + 2 * margin]
    x, y = cv2.minMaxLoc(cv2.matchTemplate(window, template, cv2.TM_CCOEFF_NORMED))[3]
    return (left + x) / width, (top + y) / height, columns / width, rows / height


def _likeness(crop: _Look, scene: Pixels, box: Box) -> float:
    """The lesser correlation of tone and of detail, at one size for all boxes: a small one fits anywhere by tone."""
    height, width = scene.shape
    x, y, w, h = box
    part = _look_of(scene[round(y * height) : round((y + h) * height), round(x * width) : round((x + w) * width)])
    return min(_correlation(crop.tone, part.tone), _correlation(crop.detail, part.detail))


def _look_of(pixels: Pixels) -> _Look:
    tone = _resized(pixels, 48, 48).astype(np.float32)
    detail = tone - cv2.GaussianBlur(tone, (0, 0), 4)
    return _Look(_centred(tone), _centred(detail))


def _centred(pixels: Pixels) -> _Centred:
    return _Centred(pixels - pixels.mean(), pixels.std())


def _correlation(one: _Centred, other: _Centred) -> float:
    spread = float(one.deviation * other.deviation)
    return float((one.pixels * other.pixels).mean()) / spread if spread > 1e-6 else 0.0
