"""Real ROS processes, and a node that watches and pokes them."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import psutil
import rclpy
from ament_index_python.packages import get_package_prefix
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from sim2real_bridge.nodes.launching import keep_on_loopback
from sim2real_bridge.nodes.process import make_executor

PATIENCE_S = 45
DOMAINS = count(os.getpid())
POLICY_SIDE = "frame_checker_and_observation_normalizer_and_policy_runner"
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


class Graph:
    def __init__(self, folder):
        self.folder, self.processes, domain = folder, [], 215 + next(DOMAINS) % 17
        self.environment = os.environ | {
            "ROS_DOMAIN_ID": str(domain),
            "ROS_LOG_DIR": str(folder / "log"),
        }
        self._context, self._clients = rclpy.Context(), {}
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

    def start(self, *words, **environment):
        self.processes.append(Process(words, self.folder, self.environment | environment))
        return self.processes[-1]

    def launch(self, file, **arguments):
        pairs = [f"{name}:={value}" for name, value in arguments.items()]
        return self.start("ros2", "launch", "sim2real_bridge", f"{file}.launch.py", *pairs)

    def run(self, executable, params_file, *ros_arguments, prefix=()):
        path = Path(get_package_prefix("sim2real_bridge"), "lib/sim2real_bridge", executable)
        return self.start(*prefix, path, "--ros-args", "--params-file", params_file, *ros_arguments)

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
        while (left_s := end_s - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left_s)

    def arm(self, service="trajectory_relay/arm"):
        """As soon as it is allowed."""
        deadline_s = time.monotonic() + PATIENCE_S
        while not (reply := self.call(service)).success:
            assert time.monotonic() < deadline_s, f"Gave up arming: {reply.message}"
            self.spin(0.1)

    def set_parameter(self, name, value):
        """On the relay."""
        change = Parameter(name, value=value).to_parameter_msg()
        service = "trajectory_relay/set_parameters"
        return self.call(service, SetParameters, parameters=[change]).results[0]

    def call(self, service, service_type=Trigger, **fields):
        # Kept, since Cyclone DDS takes a second to delete one whose server was killed.
        if service not in self._clients:
            self._clients[service] = self.node.create_client(service_type, service)
        client = self._clients[service]
        self.until(client.service_is_ready, service)
        reply = client.call_async(service_type.Request(**fields))
        self.until(reply.done, f"a reply from {service}")
        return reply.result()


@contextmanager
def private_graph():
    """On loopback, in a domain of its own. It changes this process's environment for good."""
    keep_on_loopback(os.environ, rclpy.get_rmw_implementation_identifier())
    with tempfile.TemporaryDirectory() as folder:
        graph = Graph(Path(folder))
        try:
            yield graph
        finally:
            graph.close()
