"""The main function of every node's executable."""

import gc
import importlib
import math
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from sim2real_bridge.contract.errors import BridgeError

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
EXIT_POLL_S = 0.1
WIND_DOWN_S = 3.0  # launch waits 5 s before it sends SIGTERM


def main() -> None:
    """Runs the nodes that the executable is named after. The stop signals must be blocked."""
    nodes = []
    names = Path(sys.argv[0]).name.split("_and_")
    if "trajectory_relay" in names:
        # Fast DDS's shared memory can hold a message back for 333 ms when a peer appears, and a
        # trajectory that arrives that late is a jump.
        os.environ.setdefault("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4")
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        for name in names:
            module = importlib.import_module(f"sim2real_bridge.nodes.{name}")
            nodes.append(getattr(module, f"{name.title().replace('_', '')}Node")())
        for node in nodes[1:]:
            node.take_time_from(nodes[0])
        for node in nodes:
            node.join(nodes)
        status = _spin(nodes)
    except BridgeError as error:
        print(error, file=sys.stderr, flush=True)
        status = 1
    threading.excepthook = lambda _: None  # an inference that ends now cannot publish
    # Peers must see us leave: a publisher that lingers would block the next relay's arming.
    for node in nodes:
        node.destroy_node()
    rclpy.try_shutdown()
    os._exit(status)  # without waiting for that inference, or for a viewer


def make_executor(**options: Any) -> Any:
    """The events executor takes a fraction of the CPU."""
    try:
        from rclpy.experimental import EventsExecutor
    except ImportError:  # Humble
        return SingleThreadedExecutor(**options)
    return EventsExecutor(**options)


def _spin(nodes: list[Any]) -> int:
    executor, done = make_executor(), Future()
    give_up_s = math.inf

    def check_for_exit() -> None:
        nonlocal give_up_s
        statuses = [node.exit_status for node in nodes if node.exit_status is not None]
        if (statuses or STOP_SIGNALS & signal.sigpending()) and not done.done():
            give_up_s = min(give_up_s, time.monotonic() + WIND_DOWN_S)
            finished = [node.wind_down() for node in nodes]
            if all(finished) or time.monotonic() >= give_up_s:
                done.set_result(max(statuses, default=0))

    nodes[0].create_steady_timer(EXIT_POLL_S, check_for_exit)
    for node in nodes:
        executor.add_node(node)
        node.get_logger().info("Started.")  # the first line costs tens of milliseconds
    # A full collection of everything imported so far would pause a node for 50 ms or more.
    gc.freeze()
    executor.spin_until_future_complete(done)
    return int(done.result())
