"""A run through the bridge, set beside the same run with raw actions."""

from collections.abc import Mapping
from pathlib import Path

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.sim.drivers import RawDriver
from sim2real_bridge.sim.loop import Simulation
from sim2real_bridge.sim.rollout import Rollout


def compare_with_raw(
    deployment: Deployment,
    bridge: Rollout,
    plot: Path | None,
    duration_s: float | None = None,
    constants: Mapping[str, Reading] | None = None,
) -> dict[str, Rollout]:
    """Simulates the raw run, and draws both if `plot` is given."""
    raw = Simulation(deployment, RawDriver, constants).run(duration_s)
    rollouts = {"bridge": bridge, "raw actions": raw}
    if plot:
        from sim2real_bridge.sim.plot import save_plot  # Matplotlib is slow to import

        save_plot(rollouts, plot)
    return rollouts
