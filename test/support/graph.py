"""Real ROS processes, and a node in the test that watches and pokes them."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import rclpy
from ament_index_python.packages import get_package_prefix
from control_msgs.msg import JointTrajectoryControllerState
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.serialization import deserialize_message
from sim2real_bridge.msg import RelayStatus
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from sim2real_bridge.nodes.base import latched
from sim2real_bridge.nodes.process import make_executor
from sim2real_bridge.observation.decoding import nanoseconds

PATIENCE_S = 45
CONTROLLER = "joint_trajectory_controller"


class Process:
    def __init__(self, words, folder, environment):
        self._log = folder / f"process{len(list(folder.glob('*.log')))}.log"
        with self._log.open("w") as log:
            self.popen = subprocess.Popen(
                list(map(str, words)),
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text()

    def child(self, name):
        children = psutil.Process(self.popen.pid).children(recursive=True)
        named = (c for c in children if any(name in Path(w).name for w in c.cmdline()[:2]))
        return next(named, None)

    def signal_all(self, number):
        """As a terminal does."""
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, number)

    def wait(self):
        return self.popen.wait(PATIENCE_S)

    def close(self):
        self.signal_all(signal.SIGCONT)
        self.signal_all(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(15)
        self.signal_all(signal.SIGKILL)
        print(self.output)


class Graph:
    def __init__(self, folder, domain):
        self.folder, self.processes = folder, []
        self.environment = os.environ | {
            "ROS_DOMAIN_ID": str(domain),
            "ROS_LOG_DIR": str(folder / "log"),
        }
        self._context = rclpy.Context()
        rclpy.init(context=self._context, domain_id=domain)
        self.node = rclpy.create_node("test", context=self._context)
        self._executor = make_executor(context=self._context)
        self._executor.add_node(self.node)

    def close(self):
        for process in self.processes:
            process.close()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()

    def start(self, *words):
        self.processes.append(Process(words, self.folder, self.environment))
        return self.processes[-1]

    def launch(self, file, **arguments):
        pairs = [f"{name}:={value}" for name, value in arguments.items()]
        return self.start("ros2", "launch", "sim2real_bridge", f"{file}.launch.py", *pairs)

    def run(self, executable, params_file, *ros_arguments):
        path = Path(get_package_prefix("sim2real_bridge"), "lib/sim2real_bridge", executable)
        return self.start(path, "--ros-args", "--params-file", params_file, *ros_arguments)

    def collect(self, message_type, topic, qos=1000, **options):
        messages = []
        self.node.create_subscription(message_type, topic, messages.append, qos, **options)
        return messages

    def until(self, condition, what):
        deadline_s = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline_s, f"Gave up waiting for {what}."
            self._executor.spin_once(timeout_sec=0.05)
        return result

    def spin(self, duration_s):
        """For a fault that must last this long."""
        end_s = time.monotonic() + duration_s
        self.until(lambda: time.monotonic() > end_s, "the time")

    def call(self, service, service_type=Trigger, **fields):
        client = self.node.create_client(service_type, service)
        self.until(client.service_is_ready, service)
        reply = client.call_async(service_type.Request(**fields))
        self.until(reply.done, f"a reply from {service}")
        self.node.destroy_client(client)
        return reply.result()


class Watch:
    """The relay and the controller, seen from outside."""

    def __init__(self, graph, namespace=""):
        self._graph = graph
        self.statuses = graph.collect(
            RelayStatus, f"{namespace}/trajectory_relay/status", latched(100)
        )
        self.diagnostics = graph.collect(DiagnosticArray, "/diagnostics")
        self.trajectories = graph.collect(
            JointTrajectory, f"{namespace}/{CONTROLLER}/joint_trajectory", raw=True
        )
        topic = f"{namespace}/{CONTROLLER}/controller_state"
        self._states = graph.collect(JointTrajectoryControllerState, topic, raw=True)

    @property
    def status(self):
        return self.statuses[-1] if self.statuses else RelayStatus(blockers=["no status"])

    def state(self, index=-1):
        return deserialize_message(self._states[index], JointTrajectoryControllerState)

    @property
    def now_s(self):
        return nanoseconds(self.state().header.stamp) * 1e-9

    @property
    def speed(self):
        return np.abs(self.state().reference.velocities).max(initial=0) if self._states else 0.0

    def until_state(self, state):
        self._graph.until(lambda: self.status.state == state, f"the state {state}")

    def until_blocked_by(self, words):
        self._graph.until(lambda: words in " ".join(self.status.blockers), f"'{words}'")

    def until_fast(self):
        """Judged on a current message, so that the arm is still fast when this returns."""
        self._graph.until(lambda: self.speed > 0.8 and time.time() - self.now_s < 0.03, "motion")

    def follow(self, duration_s):
        """Record this much more of the controller's time."""
        self._graph.until(lambda: self._states, "the controller")
        end_s = self.now_s + duration_s
        self._graph.until(lambda: self.now_s >= end_s, "the controller's clock")

    def reference(self):
        """Stamps [ns], then (samples, joints) of position, velocity and acceleration."""
        states = [self.state(index) for index in range(len(self._states))]
        points = [state.reference for state in states]
        rest = [0.0] * len(states[0].joint_names)
        values = [[p.positions, p.velocities or rest, p.accelerations or rest] for p in points]
        stamps_ns = np.array([nanoseconds(state.header.stamp) for state in states])
        return stamps_ns, *np.array(values).swapaxes(0, 1)
