"""Wiring faults. Each says which deployments it fits, and what a report must say to name it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks._bags import START_NS, stamp

OPTICAL = Rotation.from_quat([-0.5, 0.5, -0.5, 0.5])
CAMERA, INFO, LENS = "camera/image_raw", "camera/camera_info", "camera_optical_frame"
REACH, IMAGES, UR10 = ("reach",), ("camera_reach",), ("ur10_reach",)
SEEING, WALKING = REACH + IMAGES, ("go1_joystick", "g1_joystick")
EVERY = SEEING + UR10 + WALKING
SENSOR = {"reach": "target", "camera_reach": CAMERA, **dict.fromkeys(WALKING, "imu")}


@dataclass(frozen=True)
class Fault:
    group: str
    name: str
    rigs: tuple
    cause: str  # a regular expression
    inject: object


FAULTS = []


def fault(group, rigs, cause):
    def register(inject):
        FAULTS.append(Fault(group, inject.__name__, rigs, cause, inject))

    return register


def edit(rig, topic, change):
    rig.scene.streams[topic].edits.append(change)


def set_field(rig, topic, name, compute):
    edit(rig, topic, lambda m: setattr(m, name, compute(getattr(m, name))))


def remap(vector, compute):
    axes = "xyzw" if hasattr(vector, "w") else "xyz"
    for axis, value in zip(
        axes, compute(np.array([getattr(vector, a) for a in axes])), strict=True
    ):
        setattr(vector, axis, float(value))


def change_pixels(rig, compute):
    set_field(
        rig,
        CAMERA,
        "data",
        lambda d: compute(d.reshape(240, 320, 3)).clip(0, 255).astype(np.uint8).ravel(),
    )


def first_input(rig):
    return next(iter(rig.contract["inputs"].values()))


def term(rig, kind):
    return next(t for i in rig.contract["inputs"].values() for t in i["terms"] if t["term"] == kind)


def most_bent(rig):
    return int(np.argmax(np.abs(rig.contract["default_position"])))


def swap(items, first, second):
    items = items.copy()
    items[first], items[second] = items[second], items[first]
    return items


@fault("frames", SEEING, "which is body axes")
def optical_rotation_missing(rig):
    rig.scene.transforms[LENS][2] = Rotation.identity()


@fault("frames", SEEING, "which is OpenGL/USD axes")
def usd_camera_axes(rig):
    rig.scene.transforms[LENS][2] = OPTICAL * Rotation.from_euler("x", np.pi)


@fault("frames", SEEING, "applied twice")
def optical_rotation_doubled(rig):
    rig.scene.transforms[LENS][2] = OPTICAL * OPTICAL


@fault("frames", SEEING, "rad from the contract's mount")
def camera_tilted(rig):
    rig.scene.transforms["camera_link"][2] *= Rotation.from_euler("y", 0.25)


@fault("frames", IMAGES, "m from the contract's mount")
def camera_moved(rig):
    rig.scene.transforms["camera_link"][1] = rig.scene.transforms["camera_link"][1] + [0, 0.08, 0]


@fault("frames", SEEING + WALKING, "tf has no transform")
def frame_not_in_tf(rig):
    edit(rig, SENSOR[rig.name], lambda m: setattr(m.header, "frame_id", "robot/link/sensor"))


@fault("frames", REACH, "body axes under an optical label")
def x_forward_data_under_optical_label(rig):
    edit(rig, "target", lambda m: remap(m.point, OPTICAL.apply))


@fault("frames", WALKING, "projected_gravity.*out of distribution")
def imu_mount_missing_from_tf(rig):
    rig.scene.transforms["imu_link"][2] = Rotation.identity()


@fault("frames", WALKING, "quaternion written w first")
def driver_writes_w_first(rig):
    edit(rig, "imu", lambda m: remap(m.orientation, lambda q: np.roll(q, 1)))


@fault("frames", WALKING, "marks its orientation as unavailable")
def imu_without_orientation(rig):
    edit(rig, "imu", lambda m: m.orientation_covariance.put(0, -1))


@fault("frames", UR10, "pose 'q.'.*cause: the order")
def contract_has_other_quaternion_order(rig):
    term(rig, "pose")["rotation"] = "quaternion_xyzw"


@fault("units", EVERY, "degrees for radians")
def driver_in_degrees(rig):
    set_field(rig, "joint_states", "position", np.degrees)


@fault("units", EVERY, "degrees for radians")
def contract_in_degrees(rig):
    rig.contract["joint_units"] = "deg"


@fault("units", EVERY, "degrees for radians")
def default_pose_in_degrees(rig):
    rig.contract["default_position"] = np.degrees(rig.contract["default_position"]).tolist()


@fault("units", REACH, "millimetres for metres")
def detector_in_millimetres(rig):
    edit(rig, "target", lambda m: remap(m.point, lambda p: 1000 * p))


@fault("units", UR10, "centimetres for metres")
def goal_in_centimetres(rig):
    edit(rig, "goal", lambda m: remap(m.pose.position, lambda p: 100 * p))


@fault("units", REACH, "millimetres for metres")
def contract_in_millimetres(rig):
    term(rig, "point")["unit"] = "mm"


@fault("units", WALKING, "degrees for radians")
def gyro_in_degrees(rig):
    edit(rig, "imu", lambda m: remap(m.angular_velocity, np.degrees))


@fault("units", WALKING, "millimetres for metres")
def odometry_in_millimetres(rig):
    edit(rig, "odom", lambda m: remap(m.twist.twist.linear, lambda v: 1000 * v))


@fault("units", EVERY, "cause: action.scale")
def action_scale_doubled(rig):
    rig.contract["action"]["scale"] *= 2


@fault("joint order", EVERY, "cause: the order")
def contract_swaps_two_joints(rig):
    for key in ("joints", "default_position"):
        rig.contract[key] = swap(rig.contract[key], 1, 2)


@fault("joint order", EVERY, "cause: the order")
def contract_sorted_by_name(rig):
    order = np.argsort(rig.contract["joints"])
    for key in ("joints", "default_position"):
        rig.contract[key] = [rig.contract[key][index] for index in order]


@fault("joint order", UR10 + WALKING, "cause: a default position")
def default_pose_in_another_order(rig):
    rig.contract["default_position"] = rig.contract["default_position"][::-1]


@fault("joint order", EVERY, "swapped")
def driver_swaps_two_joints(rig):
    joint = most_bent(rig)
    set_field(rig, "joint_states", "name", lambda names: swap(names, joint, joint - 1))


@fault("joint order", EVERY, "the names sorted but not the values")
def driver_sorts_names_only(rig):
    set_field(rig, "joint_states", "name", sorted)


@fault("joint order", EVERY, "a flipped sign")
def bent_joint_has_flipped_sign(rig):
    joint = most_bent(rig)
    edit(rig, "joint_states", lambda m: m.position.put(joint, -m.position[joint]))


@fault("joint order", REACH + WALKING, "a flipped sign")
def centred_joint_has_flipped_sign(rig):
    joint = int(np.argmin(np.abs(rig.contract["default_position"])))
    edit(rig, "joint_states", lambda m: m.position.put(joint, -m.position[joint]))


@fault("joint order", EVERY, "needs joint")
def driver_prefixes_names(rig):
    set_field(rig, "joint_states", "name", lambda names: [f"left_{name}" for name in names])


@fault("normalization", SEEING, "normalization omitted")
def normalization_omitted(rig):
    first_input(rig)["normalization"] = "none"


@fault("normalization", UR10 + WALKING, "normalization applied twice")
def normalization_applied_twice(rig):
    first_input(rig)["normalization"] = {"method": "mean_std", "epsilon": 1e-8}


@fault("normalization", SEEING, "scale or normalization")
def variance_for_standard_deviation(rig):
    statistics = first_input(rig)["statistics"]
    statistics["std"] = [std**2 for std in statistics["std"]]


@fault("normalization", SEEING, "offset or mean")
def mean_from_another_run(rig):
    statistics = first_input(rig)["statistics"]
    statistics["mean"] = [mean + 0.05 for mean in statistics["mean"]]


@fault("normalization", SEEING, "scale or normalization")
def wrong_epsilon(rig):
    first_input(rig)["normalization"]["epsilon"] = 0.01


@fault("normalization", EVERY, "joint_velocity.*scale or normalization")
def velocity_scale_from_another_policy(rig):
    term(rig, "joint_velocity")["scale"] = 0.05


@fault("normalization", IMAGES, "normalization omitted")
def image_normalization_omitted(rig):
    rig.contract["inputs"]["image"]["normalization"] = "none"


@fault("timing", EVERY, "has no stamp")
def joint_states_unstamped(rig):
    edit(rig, "joint_states", lambda m: setattr(m.header, "stamp", stamp(0)))


def shift_stamps(rig, topic, shift_ns):
    def shift(m):
        m.header.stamp = stamp(m.header.stamp.sec * 10**9 + m.header.stamp.nanosec + shift_ns)

    edit(rig, topic, shift)


@fault("timing", SEEING + WALKING, "on another clock")
def sensor_on_simulated_time(rig):
    shift_stamps(rig, SENSOR[rig.name], 42 * 10**9 - START_NS)


@fault("timing", SEEING + WALKING, "in the future")
def sensor_clock_ahead(rig):
    shift_stamps(rig, SENSOR[rig.name], 4 * 10**8)


@fault("timing", SEEING + WALKING, "is stale")
def sensor_late(rig):
    rig.scene.streams[SENSOR[rig.name]].delay_s = 0.3


@fault("timing", SEEING + WALKING, "is stale")
def stamp_never_updated(rig):
    edit(rig, SENSOR[rig.name], lambda m: setattr(m.header, "stamp", stamp(START_NS)))


@fault("timing", IMAGES + WALKING, "is slow")
def sensor_slow(rig):
    rig.scene.streams[SENSOR[rig.name]].rate_hz /= 3


@fault("timing", EVERY, "cause: .*(rate|period)")
def contract_has_wrong_rate(rig):
    rig.contract["rate_hz"] *= 2


@fault("images", IMAGES, "red and blue swapped")
def bgr_labelled_rgb(rig):
    change_pixels(rig, lambda pixels: pixels[..., ::-1])


@fault("images", IMAGES, "underexposed")
def dark_image(rig):
    change_pixels(rig, lambda pixels: pixels * 0.2)


@fault("images", IMAGES, "overexposed")
def burnt_out_image(rig):
    change_pixels(rig, lambda pixels: pixels * 2.5)


@fault("images", IMAGES, "is frozen")
def frozen_image(rig):
    kept = []
    set_field(rig, CAMERA, "data", lambda data: kept[0] if kept else kept.append(data) or data)


@fault("images", IMAGES, "names no channel order")
def encoding_without_channel_order(rig):
    set_field(rig, CAMERA, "encoding", lambda _: "8UC3")


@fault("images", IMAGES, "intrinsics differ")
def other_lens(rig):
    set_field(rig, INFO, "k", lambda k: k * [0.7, 1, 1, 1, 0.7, 1, 1, 1, 1])


@fault("images", IMAGES, "but its CameraInfo in")
def camera_info_of_another_camera(rig):
    edit(rig, INFO, lambda m: setattr(m.header, "frame_id", "depth_optical_frame"))


@fault("images", IMAGES, "sizes and layout")
def contract_has_channels_last(rig):
    term(rig, "image")["layout"] = "HWC"


@fault("images", IMAGES, "mirror|flip")
def mirrored_image(rig):
    change_pixels(rig, lambda pixels: pixels[:, ::-1])
