"""Our nodes' timers on simulated time."""

import pytest
from support.files import DEMO_PARAMS

from sim2real_bridge.contract.deployment import load_deployment

MS = 1_000_000


@pytest.mark.parametrize("read_in_a_callback", [False, True])
def test_a_timer_fires_once_on_each_beat_through_bursts_and_a_reset(graph, read_in_a_callback):
    from rclpy.parameter import Parameter
    from rosgraph_msgs.msg import Clock

    from sim2real_bridge.nodes.base import BridgeNode
    from sim2real_bridge.nodes.messages import time_message
    from sim2real_bridge.nodes.process import make_executor

    context, deployment = graph.node.context, load_deployment(None, DEMO_PARAMS)
    options = {"context": context, "parameter_overrides": [Parameter("use_sim_time", value=True)]}
    keeper, follower = (BridgeNode(name, deployment, **options) for name in ("keeper", "follower"))
    executor, fired_ms = make_executor(context=context), []
    follower.create_timer(0.1, lambda: fired_ms.append(follower.threadsafe_now_ns() // MS))
    follower.take_time_from(keeper)
    executor.add_node(keeper)
    clock = graph.node.create_publisher(Clock, "/clock", 1)
    graph.until(lambda: clock.get_subscription_count() == 1, "the one reader")

    def has_heard(now_ms):
        if not read_in_a_callback:
            executor.spin_once(timeout_sec=0.01)
        heard_ns = follower.now_ns() if read_in_a_callback else follower.threadsafe_now_ns()
        return heard_ns == now_ms * MS

    for burst_ms in ([99], [100, 101, 102, 103], [199], [200], [650], [700], [20], [119], [120]):
        for now_ms in burst_ms:
            clock.publish(Clock(clock=time_message(now_ms * MS)))
        graph.until(lambda ms=now_ms: has_heard(ms), "the clock")
        graph.until(drained(executor), "the executor")
    executor.shutdown()
    for node in (keeper, follower):
        node.destroy_node()
    assert 100 <= fired_ms[0] <= 103
    assert fired_ms[1:] == [200, 650, 700, 120]


def drained(executor):
    """A condition: all that is queued now has run."""
    task = executor.create_task(lambda: None)
    return lambda: executor.spin_once(timeout_sec=0.01) or task.done()
