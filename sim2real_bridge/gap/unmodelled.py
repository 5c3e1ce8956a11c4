"""What a study says nothing about."""

from sim2real_bridge.contract.world import World
from sim2real_bridge.gap.factors import QUALIFIERS
from sim2real_bridge.gap.sweep import Plan

NEVER = [
    "Flexing links, cables, cogging, heating, battery sag and wear.",
    "Contact beyond rigid shapes with Coulomb friction: soft ground, stiction, deformable objects.",
    "Noise that drifts or has outliers, and a state estimator's own dynamics.",
    "The middleware and the processor: delays are the world's, not those of your computer.",
]


def not_modelled(plan: Plan, inert: list[str]) -> list[str]:
    """`inert` are the factors that changed no episode at all."""
    run, deployment, lines = plan.study.run, plan.first.deployment, list(plan.study.not_modelled)
    lines += [
        f"'{name}' changed no episode at all. It does not reach this robot, policy or task, which "
        "is no sign of robustness."
        for name in inert
    ]
    if deployment is None:
        lines.append("The bridge's limits, guards and prediction: run.params_file would add them.")
    if run.env:
        lines.append("Whatever the environment leaves out, and anything between its steps.")
    elif deployment:
        parameters = deployment.parameters
        own = parameters.sim.model or (deployment.is_compliant and parameters.robot.mujoco_model)
        if not own:
            lines.append("Any contact: the robot comes from its URDF, and moves in free space.")
        if not (own and deployment.is_compliant):
            lines.append("The robot's own weight, which is taken to be compensated exactly.")
        if (
            deployment.is_compliant
            and parameters.robot.prediction != "none"
            and not parameters.sim.model
        ):
            lines.append("A wrong geometry: prediction uses the simulator's own model and engine.")
        if parameters.task and deployment.contract.sources[parameters.task.source].type == "image":
            lines.append("Real pictures: the camera sees a flat ball on a plain table.")
        if not (parameters.task or run.task):
            lines.append("Any task: success is only that nothing fell and no guard stopped it.")
    varied = {gap.rpartition(".")[2] for gap in plan.worlds.target}
    perfect = [
        gap
        for gap, field in World.model_fields.items()
        if gap not in (*varied, *QUALIFIERS, "joints", "bodies")
        and plan.first.own_value(gap) == field.default
    ]
    return [
        *lines,
        *NEVER,
        f"Gaps that these worlds leave perfect: {', '.join(perfect) or 'none'}.",
    ]
