"""Short simulated runs, as trace files."""

from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.sim.loop import Simulation
from support.files import DEMO_PARAMS, ROOT

PUSH_PARAMS = ROOT / "examples/push/params.yaml"


def record(file, params_file=DEMO_PARAMS, duration_s=2.0, settings=None, **gaps):
    overrides = {f"sim.{name}": value for name, value in gaps.items()} | (settings or {})
    Simulation(load_deployment(None, params_file, overrides)).record(file, duration_s)
    return file


def push(file, **gaps):
    return record(file, PUSH_PARAMS, **gaps)


def write_table(file, trace):
    columns = (trace.time_s, trace.command.values[:, 0], trace.position[:, 0])
    rows = [",".join(f"{value:.6f}" for value in row) for row in zip(*columns, strict=True)]
    file.write_text("\n".join(["time,command.joint,position.joint", *rows]) + "\n")
    return file
