"""A picture of rollouts side by side."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.sim.rollout import Rollout

COLOURS = ("#0b62a4", "#e07b39")


def save_plot(rollouts: dict[str, Rollout], file: Path) -> None:
    """The first rollout is drawn on top."""
    has_goals = any(rollout.goals for rollout in rollouts.values())
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    bounded = next(iter(rollouts.values())).bounded
    axes = list(figure.subplots((len(bounded) or 1) + has_goals, sharex=True, squeeze=False)[:, 0])
    limit_axes = axes[has_goals:]
    for index, (label, rollout) in enumerate(rollouts.items()):
        style = {"label": label, "color": COLOURS[index], "zorder": 3 - index, "linewidth": 1.2}
        if has_goals:
            axes[0].plot(rollout.times_s, 1000 * np.array(rollout.errors_m), **style)
        if not bounded:
            limit_axes[0].plot(rollout.times_s, rollout.derivative(0)[:, 0], **style)
            limit_axes[0].set_ylabel("setpoint of\nthe first joint")
        for order, name in enumerate(bounded, start=1):
            share = np.abs(rollout.derivative(order)) / getattr(rollout.limits, name)
            limit_axes[order - 1].plot(rollout.times_s[order:], share.max(axis=1), **style)
    if has_goals:
        axes[0].set_ylabel("distance to\ngoal [mm]")
    for axis, name in zip(limit_axes, bounded, strict=False):
        axis.axhline(1.0, color="black", linestyle="--", linewidth=0.8)
        axis.set_ylabel(f"{name}\n/ limit")
        if axis.get_ylim()[1] > 3:
            axis.set_yscale("symlog", linthresh=1.0)
            axis.yaxis.set_major_formatter("{x:g}")
        axis.set_ylim(bottom=0)
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    axes[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    if bounded:
        axes[0].set_title("The command to the worst joint, against its limits", loc="left")
    axes[-1].set_xlabel("time [s]")
    try:
        figure.savefig(file, dpi=110)
    except (OSError, ValueError) as error:
        problem = f"the plot cannot be written ({error}). Choose another path, ending in .png."
        raise FileError(file, "", problem) from None
