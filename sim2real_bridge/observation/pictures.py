"""Camera images in every common encoding. Pixels are decoded on demand, and once."""

import io
import struct
from functools import cached_property
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.parameters import SourceBinding
from sim2real_bridge.contract.sources import MAX_PIXELS

Pixels: TypeAlias = NDArray[Any]

_COLOUR = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, None),
}
# OpenCV names a Bayer pattern from its second row and column.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
# By name: the type of a sample, the samples in a pixel, and the conversion to RGB.
ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    **{f"{n}{8 * size}": (f"u{size}", *how) for n, how in _COLOUR.items() for size in (1, 2)},
    **{f"bayer_{n}{8 * size}": (f"u{size}", 1, c) for n, c in _BAYER.items() for size in (1, 2)},
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    **dict.fromkeys(("uyvy", "yuv422"), ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    "nv12": ("u1", 1, cv2.COLOR_YUV2RGB_NV12),
    "nv21": ("u1", 1, cv2.COLOR_YUV2RGB_NV21),
    "8UC1": ("u1", 1, None),
    "16UC1": ("u2", 1, None),
    "32FC1": ("f4", 1, None),
    "64FC1": ("f8", 1, None),
}
DEPTH_ENCODINGS = ("16UC1", "mono16", "32FC1", "64FC1")
DEPTH_HEADER = struct.Struct("<iff")  # compressedDepth: a format code and two quantization terms


class Picture:
    """Its header is checked when it is made. Raises SensorError."""

    def __init__(self, pixels: Pixels, encoding: str, binding: SourceBinding) -> None:
        self._samples, self.encoding, self._binding = pixels, encoding, binding
        self.size = (pixels.shape[1], pixels.shape[0])

    @staticmethod
    def from_array(pixels: Pixels) -> "Picture":
        """RGB or grey as uint8, or depths in metres as floats."""
        pixels = np.atleast_3d(pixels)
        if pixels.dtype.kind == "f":
            return Picture(pixels.astype(np.float32), "32FC1", SourceBinding())
        return Picture(
            pixels.astype(np.uint8), "rgb8" if pixels.shape[2] == 3 else "mono8", SourceBinding()
        )

    @staticmethod
    def from_message(message: Any, binding: SourceBinding) -> "Picture":
        encoding = binding.encoding or message.encoding
        if encoding not in ENCODINGS:
            fix = "names no channel order" if encoding in ("8UC3", "8UC4") else "is not supported"
            raise SensorError(
                f"The encoding '{encoding}' {fix}. Set the source's `encoding` parameter, or "
                "publish one such as rgb8, bgr8, mono8, yuyv, 16UC1 or 32FC1."
            )
        sample, channels, _ = ENCODINGS[encoding]
        dtype = np.dtype((">" if message.is_bigendian else "<") + sample)
        width, height, step = message.width, message.height, message.step
        _require_size(width, height)
        rows = height * 3 // 2 if encoding.startswith("nv") else height
        data, row_bytes = np.frombuffer(message.data, np.uint8), width * channels * dtype.itemsize
        if step < row_bytes or len(data) < step * rows:
            raise SensorError(
                f"A {width}x{height} {encoding} image needs rows of {row_bytes} bytes, but has a "
                f"step of {step} and {len(data)} bytes. Correct its publisher."
            )
        strides = (step, channels * dtype.itemsize, dtype.itemsize)
        picture = Picture(
            np.ndarray((rows, width, channels), dtype, data, 0, strides), encoding, binding
        )
        picture.size = (width, height)
        return picture

    @property
    def samples(self) -> Pixels:
        """(rows, columns, channels), as encoded."""
        return self._samples.astype(self._samples.dtype.newbyteorder("="), copy=False)

    @property
    def content(self) -> Pixels:
        """Differs between any two frames that differ, without decoding them."""
        return self._samples

    @cached_property
    def rgb(self) -> Pixels:
        """(height, width, 3) of uint8."""
        pixels, conversion = self.samples, ENCODINGS[self.encoding][2]
        if self.encoding in DEPTH_ENCODINGS and self.encoding != "mono16":
            raise SensorError(f"It is a {self.encoding} depth image. Use the colour topic.")
        if pixels.dtype == np.uint16:
            pixels = (pixels >> 8).astype(np.uint8)
        if conversion is None and pixels.shape[2] == 1:
            conversion = cv2.COLOR_GRAY2RGB
        try:
            return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
        except cv2.error:
            raise SensorError(f"{self.encoding} cannot be {self.size}. Use an even size.") from None

    @property
    def is_grey(self) -> bool:
        return ENCODINGS[self.encoding][1:] == (1, None)

    @cached_property
    def depth_m(self) -> Pixels:
        """(height, width) of float32: NaN is invalid, -inf too near and +inf too far (REP 117)."""
        if self.encoding not in DEPTH_ENCODINGS:
            raise SensorError(f"It is {self.encoding}, not a depth image. Use the depth topic.")
        samples, binding = self.samples[..., 0], self._binding
        is_integer = samples.dtype.kind == "u"
        depth = samples.astype(np.float32) * (binding.depth_unit_m or (0.001 if is_integer else 1))
        if is_integer or binding.zero_depth_is_invalid:
            depth[samples == 0] = np.nan
        return depth


class CompressedPicture(Picture):
    """JPEG or PNG, as image_transport's compressed and compressedDepth plugins write them."""

    def __init__(self, message: Any, binding: SourceBinding) -> None:
        self._samples, self._binding = np.frombuffer(message.data, np.uint8), binding
        self._format, start = message.format, 0
        if "compressedDepth" in self._format:
            start = DEPTH_HEADER.size
        try:
            self._file = Pillow.open(io.BytesIO(self._samples[start:]), formats=["JPEG", "PNG"])
        except (OSError, ValueError, Pillow.DecompressionBombError):
            problem = (
                f"The '{self._format}' image is no JPEG or PNG of up to {MAX_PIXELS:,} pixels."
            )
            raise SensorError(f"{problem} Set its publisher's format to one of those.") from None
        self.size = self._file.size
        _require_size(*self.size)
        if start:
            self.encoding = "32FC1" if self._format.startswith("32FC1") else "16UC1"
        elif self._file.mode.startswith("I"):
            self.encoding = "mono16"
        else:
            # OpenCV writes BGR, and old plugins handed it RGB without saying "compressed bgr".
            swapped = ";" in self._format and "compressed bgr" not in self._format
            swapped = binding.encoding == "bgr8" if binding.encoding else swapped
            self.encoding = "mono8" if self._file.mode == "L" else "bgr8" if swapped else "rgb8"

    @cached_property
    def samples(self) -> Pixels:
        try:
            is_colour = self.encoding in ("rgb8", "bgr8") and self._file.mode != "RGB"
            pixels: Pixels = np.atleast_3d(
                np.asarray(self._file.convert("RGB") if is_colour else self._file)
            )
        except (OSError, ValueError, SyntaxError) as error:
            raise SensorError(f"The image is corrupt ({error}). Check the camera's link.") from None
        if self.encoding != "32FC1":
            return pixels.astype(ENCODINGS[self.encoding][0], copy=False)
        _, gain, offset = DEPTH_HEADER.unpack_from(self._samples.data)
        return np.asarray(np.where(pixels == 0, np.nan, gain / (pixels + (pixels == 0) - offset)))


def _require_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise SensorError(
            f"The image is {width}x{height}, and 1 to {MAX_PIXELS:,} pixels are accepted. Change "
            "the camera's resolution."
        )
