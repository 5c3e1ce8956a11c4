"""From a picture to what an image or depth term describes, as (height, width, channels)."""

import cv2
import numpy as np

from sim2real_bridge.contract import camera_terms
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.units import IN_SI
from sim2real_bridge.observation.pictures import Picture, Pixels

INTERPOLATIONS = {
    "bilinear": cv2.INTER_LINEAR,
    "area": cv2.INTER_AREA,
    "nearest": cv2.INTER_NEAREST_EXACT,
}
MIN_VALID_SHARE = 0.5

# The pictures are small, and a pool of threads would compete with the relay.
cv2.setNumThreads(0)


def colour(term: camera_terms.Image, picture: Picture) -> Pixels:
    if picture.is_grey and term.color != "mono" and picture.encoding != "16UC1":
        raise SensorError(f"It is {picture.encoding}, but the policy wants colour. Use that topic.")
    pixels = fit(term, picture.rgb)
    if term.color != "rgb":
        pixels = cv2.cvtColor(
            pixels, cv2.COLOR_RGB2BGR if term.color == "bgr" else cv2.COLOR_RGB2GRAY
        )
    pixels = np.atleast_3d(pixels)
    return pixels if term.dtype == "uint8" else pixels / np.float32(255)


def depth(term: camera_terms.Depth, picture: Picture) -> Pixels:
    """NaN marks what is invalid, so that the caller fills it in after clipping and scaling."""
    values = picture.depth_m / np.float32(IN_SI[term.unit])
    if term.clip and (term.order != "scale_then_clip"):
        values = np.clip(values, *np.add(term.clip, term.offset).astype(np.float32))
    elif term.clip:
        values = np.clip(values, *np.sort(np.divide(term.clip, term.scale) + term.offset))
    valid = np.isfinite(values)
    # Invalid pixels carry no weight, or they would be averaged into a surface that is not there.
    weighted = fit(term, np.where(valid, values, 0).astype(np.float32))
    weight = fit(term, valid.astype(np.float32))
    invalid = np.full_like(weighted, np.nan)
    return np.atleast_3d(np.divide(weighted, weight, out=invalid, where=weight >= MIN_VALID_SHARE))


def fit(term: camera_terms.PictureTerm, pixels: Pixels) -> Pixels:
    """Crop, resize and pad."""
    if term.crop:
        left, top, width, height = term.crop
        cropped = pixels[top : top + height, left : left + width]
        if cropped.shape[:2] != (height, width) or not cropped.size:
            found = f"{pixels.shape[1]}x{pixels.shape[0]}"
            raise SensorError(f"The crop {term.crop} is outside the {found} image. Correct it.")
        pixels = cropped
    height, width = pixels.shape[:2]
    if (width, height) == (term.width, term.height):
        return pixels
    if term.resize == "none":
        raise SensorError(
            f"The image is {width}x{height}, but the policy takes {term.width}x{term.height} with "
            "no resizing. Set the camera to that resolution."
        )
    shrink = (width / term.width, height / term.height)
    size = (term.width, term.height)
    if term.resize == "crop_center":
        keep = (round(term.width * min(shrink)), round(term.height * min(shrink)))
        left, top = (width - keep[0]) // 2, (height - keep[1]) // 2
        pixels = pixels[top : top + max(keep[1], 1), left : left + max(keep[0], 1)]
    elif term.resize != "stretch":
        size = (max(int(width / max(shrink) + 1e-9), 1), max(int(height / max(shrink) + 1e-9), 1))
    resized = cv2.resize(pixels, size, interpolation=INTERPOLATIONS[term.interpolation])
    spare = (term.height - size[1], term.width - size[0])
    if not any(spare):
        return resized
    top, left = spare if term.resize == "pad_top_left" else (spare[0] // 2, spare[1] // 2)
    return cv2.copyMakeBorder(
        resized, top, spare[0] - top, left, spare[1] - left, cv2.BORDER_CONSTANT
    )
