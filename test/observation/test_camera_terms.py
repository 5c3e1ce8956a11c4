import struct

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.policy_side import close, watching

from benchmarks._bags import START_NS, header, image, message
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.parameters import SourceBinding
from sim2real_bridge.observation.pictures import ENCODINGS, CompressedPicture, Picture

IMAGE = {
    "term": "image",
    "width": 224,
    "height": 224,
    "resize": "stretch",
    "layout": "HWC",
    "dtype": "uint8",
}
DEPTH = {
    "term": "depth",
    "height": 1,
    "resize": "none",
    "layout": "HWC",
    "clip": [0.2, 4.0],
    "invalid": 0,
}
WHITE = np.full((720, 1280, 3), 255, np.uint8)


def picture(encoding, data, width=1, height=1, step=None, is_bigendian=0, **binding):
    fields = {"width": width, "height": height, "step": step or len(data) // height}
    made = message(
        "sensor_msgs/Image", encoding=encoding, data=list(data), is_bigendian=is_bigendian, **fields
    )
    return Picture.from_message(made, SourceBinding(**binding))


def seen(folder, term, pixels, encoding="rgb8", **changes):
    side = watching(folder, "image", term, **changes)
    side.receive(image(pixels, encoding))
    return side.seen()


def compressed(format_text, data, time_ns=START_NS):
    fields = {"header": header(time_ns, "optical"), "data": np.frombuffer(data, np.uint8)}
    return message("sensor_msgs/CompressedImage", format=format_text, **fields)


def cloud(points, **changes):
    """With a leading field and padding, as drivers send."""
    rows = np.zeros((len(points), 5), np.float32)
    rows[:, 1:4] = points
    fields = [{"name": n, "offset": 4 * i, "datatype": 7, "count": 1} for i, n in enumerate("ixyz")]
    layout = {"height": 1, "width": len(rows), "point_step": 20, "row_step": rows.nbytes}
    values = {"header": header(START_NS, "optical"), "fields": fields, "data": rows.view(np.uint8)}
    return message("sensor_msgs/PointCloud2", **values | layout | changes)


@pytest.mark.parametrize(
    ("resize", "first", "last"),
    [
        ("pad_center", 49, 174),
        ("pad_top_left", 98, 223),
        ("stretch", 0, 223),
        ("crop_center", 0, 223),
    ],
)
def test_f09_resize_mode_and_padding_side(tmp_path, resize, first, last):
    expected = np.zeros((224, 224, 3))
    expected[first : last + 1] = 255
    np.testing.assert_array_equal(seen(tmp_path, IMAGE | {"resize": resize}, WHITE), expected)


def test_f09_a_model_that_resizes_by_itself_gets_the_image_unresized(tmp_path):
    term = IMAGE | {"resize": "none", "width": 1280, "height": 720}
    np.testing.assert_array_equal(seen(tmp_path, term, WHITE), WHITE)
    with pytest.raises(AssertionError, match="The image is 640x360"):
        seen(tmp_path, term, WHITE[::2, ::2])


def test_f10_key_shape_type_and_layout(tmp_path):
    term = IMAGE | {"source": "s", "width": 320, "height": 240}
    inputs = {"video.front": {"terms": [term], "normalization": "none", "shape": [1, 240, 320, 3]}}
    side = watching(tmp_path, "image", term, contract={"inputs": inputs})
    side.receive(image(WHITE[:480, :640], "rgb8"))
    ((key, tensor),) = side.observe(epoch=0).inputs.items()
    assert (key, tensor.dtype, tensor.shape) == ("video.front", np.uint8, (1, 240, 320, 3))
    tensor = seen(
        tmp_path,
        term | {"layout": "CHW", "dtype": "float32"},
        WHITE[:480, :640] * np.uint8([1, 0, 0]),
    )
    assert (tensor.dtype, tensor.shape, tensor[:, 0, 0].tolist()) == (
        np.float32,
        (3, 240, 320),
        [1, 0, 0],
    )


def test_crop_channel_order_normalization_and_history(tmp_path):
    pixels = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
    history = {"length": 2, "order": "oldest_first", "fill": "repeat_first"}
    term = IMAGE | {
        "width": 1,
        "height": 1,
        "crop": [2, 1, 1, 1],
        "color": "bgr",
        "dtype": "float32",
    }
    contract = {
        "inputs.obs.normalization": {"method": "mean_std", "epsilon": 0},
        "inputs.obs.statistics": {"mean": [20 / 255, 0, 0], "std": 1 / 255},
    }
    tensor = seen(tmp_path, term | {"history": history, "layout": "CHW"}, pixels, contract=contract)
    close(tensor, np.reshape([0, 19, 18] * 2, (2, 3, 1, 1)), atol=1e-4)


def test_f33_row_padding_and_byte_order():
    padded = [1, 2, 3, 4, 5, 6, 99, 99, 7, 8, 9, 10, 11, 12, 99, 99]
    assert picture("rgb8", padded, 2, 2).rgb.tolist() == [
        [[1, 2, 3], [4, 5, 6]],
        [[7, 8, 9], [10, 11, 12]],
    ]
    close(picture("16UC1", [0x03, 0xE8], is_bigendian=1).depth_m, [[1.0]])


@pytest.mark.parametrize(("step", "size"), [(4, 8), (6, 11)])
def test_f33_a_malformed_image_is_dropped_with_its_reason(tmp_path, step, size):
    side = watching(tmp_path, "image", IMAGE)
    side.publish(
        "sensor_msgs/Image",
        "optical",
        encoding="rgb8",
        width=2,
        height=2,
        step=step,
        data=[0] * size,
    )
    assert side.observe(epoch=0) is None
    assert (
        f"dropped: A 2x2 rgb8 image needs rows of 6 bytes, but has a step of {step}" in side.problem
    )
    side.receive(image(WHITE, "rgb8", side.now_ns))
    assert side.seen().all()


def test_an_image_past_the_size_limit_is_refused_from_its_header():
    with pytest.raises(SensorError, match="4097x4096"):
        picture("rgb8", [0], 4097, 4096, step=1)


@pytest.mark.parametrize(
    ("encoding", "data"),
    [
        ("bgr8", [10, 20, 30]),
        ("bgra8", [10, 20, 30, 255]),
        ("rgba8", [30, 20, 10, 255]),
        ("bgr16", [0, 10, 0, 20, 0, 30]),
    ],
)
def test_f34_colour_encodings(encoding, data):
    assert picture(encoding, data).rgb.tolist() == [[[30, 20, 10]]]


@pytest.mark.parametrize(
    ("encodings", "data"),
    [(("yuyv", "yuv422_yuy2"), [81, 90, 81, 240]), (("uyvy", "yuv422"), [90, 81, 240, 81])],
)
def test_f34_yuv_encodings(encodings, data):
    for encoding in encodings:
        close(picture(encoding, data, width=2).rgb, [[[254, 0, 0]] * 2], atol=2)


def test_f34_an_encoding_without_a_channel_order_must_be_declared():
    with pytest.raises(SensorError, match="'8UC3' names no channel order"):
        picture("8UC3", [10, 20, 30])
    with pytest.raises(SensorError, match="'h264' is not supported"):
        picture("h264", [10, 20, 30])
    made = image(np.uint8([[[10, 20, 30]]]), "8UC3")
    assert Picture.from_message(made, SourceBinding(encoding="bgr8")).rgb.tolist() == [
        [[30, 20, 10]]
    ]


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_patterns(pattern):
    tile = np.uint8([{"r": 200, "g": 100, "b": 20}[colour] for colour in pattern]).reshape(2, 2)
    made = image(np.tile(tile, (3, 3)), f"bayer_{pattern}8")
    assert Picture.from_message(made, SourceBinding()).rgb[2, 2].tolist() == [200, 100, 20]


@given(
    st.sampled_from(sorted(ENCODINGS)),
    st.integers(0, 6),
    st.integers(0, 6),
    st.integers(0, 50),
    st.integers(0, 400),
)
def test_any_image_header_is_decoded_or_refused_with_a_reason(encoding, width, height, step, size):
    made = message(
        "sensor_msgs/Image",
        encoding=encoding,
        width=width,
        height=height,
        step=step,
        data=[7] * size,
    )
    for decode in (lambda p: p.rgb, lambda p: p.depth_m):
        try:
            pixels = decode(Picture.from_message(made, SourceBinding()))
        except SensorError:
            continue
        assert pixels.shape[:2] == (height, width)


def test_f35_depth_units_and_invalid_pixels(tmp_path):
    integers, floats = np.uint16([[1500, 0]]), np.float32([[1.5, np.nan, np.inf, -np.inf, 0.0]])
    close(Picture.from_message(image(integers, "16UC1"), SourceBinding()).depth_m, [[1.5, np.nan]])
    close(Picture.from_message(image(floats, "32FC1"), SourceBinding()).depth_m, floats)
    close(seen(tmp_path, DEPTH | {"width": 2}, integers, "16UC1").ravel(), [1.5, 0])
    close(seen(tmp_path, DEPTH | {"width": 5}, floats, "32FC1").ravel(), [1.5, 0, 4.0, 0.2, 0.2])
    option = {"sources.s.zero_depth_is_invalid": True}
    assert seen(tmp_path, DEPTH | {"width": 5}, floats, "32FC1", parameters=option).ravel()[-1] == 0
    close(
        seen(tmp_path, DEPTH | {"width": 1, "resize": "stretch"}, integers, "16UC1").ravel(), [1.5]
    )


def test_depth_in_millimetres_under_a_float_encoding_is_named(tmp_path):
    side = watching(tmp_path, "image", DEPTH | {"width": 2})
    side.receive(image(np.float32([[1500, 900]]), "32FC1"))
    side.observe(epoch=0)
    assert "millimetres for metres" in side.problem


@pytest.mark.parametrize(
    ("format_text", "suffix", "written"),
    [
        ("rgb8; jpeg compressed bgr8", ".jpg", [10, 20, 200]),
        ("png", ".png", [10, 20, 200]),
        ("rgb8; png compressed", ".png", [200, 20, 10]),
    ],
)
def test_compressed_colour(format_text, suffix, written):
    data = cv2.imencode(suffix, np.full((8, 8, 3), written, np.uint8))[1].tobytes()
    close(
        CompressedPicture(compressed(format_text, data), SourceBinding()).rgb[4, 4],
        [200, 20, 10],
        atol=2,
    )


@pytest.mark.parametrize(("encoding", "stored"), [("16UC1", 1500), ("32FC1", 2000 - 100)])
def test_compressed_depth(encoding, stored):
    data = (
        struct.pack("<iff", 0, 3000.0, -100.0)
        + cv2.imencode(".png", np.uint16([[stored, 0]]))[1].tobytes()
    )
    made = compressed(f"{encoding}; compressedDepth png", data)
    close(CompressedPicture(made, SourceBinding()).depth_m, [[1.5, np.nan]])


def test_one_corrupt_frame_is_passed_over_for_the_one_before(tmp_path):
    side = watching(tmp_path, "image", IMAGE)
    data = cv2.imencode(".png", np.random.default_rng(0).integers(100, 200, (64, 64, 3), np.uint8))[
        1
    ].tobytes()
    side.receive(compressed("png", data))
    side.receive(compressed("png", data[:500], START_NS + 1))
    assert side.seen().min() >= 100


def test_a_cloud_is_converted_cropped_and_brought_to_size(tmp_path):
    term = {"term": "points", "frame": "base_link", "count": 4, "box_max": [2, 9, 9]}
    side = watching(tmp_path, "point_cloud", term)
    side.receive(cloud([[0.1, 0.2, 1.5], [np.nan, 0, 1], [0, 0, 0], [0, 0, 5], [0, 0, 1]]))
    close(side.seen(), [[1.5, -0.1, -0.2]] * 2 + [[1, 0, 0]] * 2)


def test_f13_a_cloud_labelled_optical_with_many_negative_z_values_is_flagged(tmp_path):
    source, term = (
        {"type": "point_cloud", "axes": "optical"},
        {"term": "points", "frame": "optical", "count": 8},
    )
    x_forward = np.random.default_rng(0).uniform([1, -0.5, -0.5], [2, 0.5, 0.5], (1000, 3))
    side = watching(tmp_path, source, term)
    side.receive(cloud(x_forward))
    side.observe(epoch=0)
    assert "body axes under an optical label" in side.problem
    side = watching(tmp_path, source, term, parameters={"sources.s.data_axes": "body"})
    side.receive(cloud(x_forward))
    assert side.seen()[:, 2].min() >= 1
    assert side.problem == ""


@pytest.mark.parametrize(
    ("change", "words"),
    [({"width": 3}, "do not hold x, y and z"), ({"height": 2_000_001}, "over 4,000,000")],
)
def test_a_malformed_or_oversized_cloud_is_dropped(tmp_path, change, words):
    side = watching(tmp_path, "point_cloud", {"term": "points", "frame": "optical", "count": 1})
    side.receive(cloud(np.ones((2, 3)), **change))
    assert side.observe(epoch=0) is None
    assert words in side.problem
