"""Train the camera policy: a colour filter finds the ball, and a network imitates the expert.

pip install ".[train]" && python -m examples.camera_reach.train    # a few minutes on one core
"""

from pathlib import Path

import cv2
import numpy as np
from onnx import helper, numpy_helper
from sklearn.linear_model import LinearRegression

from examples.reach import train as reach
from sim2real_bridge.contract.policy import load_contract
from sim2real_bridge.contract.urdf import load_urdf
from sim2real_bridge.dynamics.kinematics import Kinematics
from sim2real_bridge.sim.camera import BALL_RGB, Camera

HERE = Path(__file__).parent
BALLS_M = ([0.25, -0.33, 0.1], [0.52, 0.33, 0.1])
IMAGES, REFERENCE_TICKS = 4000, 2
BACKGROUND_SCORE = 0.25


def photograph(contract, balls_m):
    """Each picture as the camera sends it, and shrunk: its colours, and how much of it is ball."""
    term = contract.inputs["image"].terms[0]
    to_camera = Kinematics(load_urdf(reach.HERE / "arm.urdf"), []).lookup(
        "camera_optical_frame", "base_link"
    )
    camera = Camera(contract.sources["camera"].intrinsics, seed=1)
    for ball_m in balls_m:
        image = camera.render(to_camera.apply(ball_m))
        is_ball = (image[..., 2] > BALL_RGB[2] - 50).astype(np.float32)
        small, share = (
            cv2.resize(x, (term.width, term.height), interpolation=cv2.INTER_AREA)
            for x in (image, is_ball)
        )
        yield image, small / np.float32(255), share


def finder_graph(colour, pixel_positions):
    """The ball's position: the mean position of the pixels, weighted by their colour's score."""
    constants = {
        "colour_weight": colour.coef_.reshape(1, 3, 1, 1),
        "colour_bias": np.array([colour.intercept_ - BACKGROUND_SCORE]),
        "pixel_positions": pixel_positions,
        "ones": np.ones((len(pixel_positions), 1)),
    }
    nodes = [
        helper.make_node("Conv", ["image", "colour_weight", "colour_bias"], ["score"]),
        helper.make_node("Relu", ["score"], ["ball"]),
        helper.make_node("Flatten", ["ball"], ["weights"]),
        helper.make_node("MatMul", ["weights", "pixel_positions"], ["moment"]),
        helper.make_node("MatMul", ["weights", "ones"], ["mass"]),
        # With no ball in view this is NaN, and the bridge stops the arm.
        helper.make_node("Div", ["moment", "mass"], ["seen"]),
        helper.make_node("Concat", ["state", "seen"], ["features"], axis=1),
    ]
    return nodes, [numpy_helper.from_array(v.astype(np.float32), k) for k, v in constants.items()]


def main():
    contract, random = load_contract(HERE / "policy.yaml"), np.random.default_rng(0)
    balls_m = random.uniform(*BALLS_M, (IMAGES, 3))
    images, small, shares = map(np.array, zip(*photograph(contract, balls_m), strict=True))
    small = reach.standardize(HERE, "image", small)
    colour = LinearRegression().fit(small[:200].reshape(-1, 3), shares[:200].ravel())
    weights = np.maximum(small @ colour.coef_ + colour.intercept_ - BACKGROUND_SCORE, 0)
    weights = weights.reshape(IMAGES, -1) / weights.sum(axis=(1, 2))[:, None]
    pixel_positions = np.indices(shares.shape[1:]).reshape(2, -1).T
    seen = weights @ pixel_positions
    pixel_positions = (pixel_positions - seen.mean(axis=0)) / seen.std(axis=0)

    shown = np.arange(reach.SAMPLES) % IMAGES
    states, actions = reach.demonstrations(contract, balls_m[shown], random)
    state_inputs = reach.standardize(HERE, "state", states)
    inputs = np.hstack([state_inputs, (weights @ pixel_positions)[shown]]).astype(np.float32)
    network = reach.fit(inputs, actions.astype(np.float32))
    parts = (
        finder_graph(colour, pixel_positions),
        reach.network_graph(network, contract, "features"),
    )
    reach.export(HERE, contract, *(first + second for first, second in zip(*parts, strict=True)))
    few = slice(REFERENCE_TICKS)
    predicted = network.predict(inputs[few])
    reach.write_reference(
        HERE, contract, states[few], predicted, image=images[few], state=state_inputs[few]
    )


if __name__ == "__main__":
    main()
