import json
from pathlib import Path

from ruamel.yaml import YAML
from support.files import LIMITS, write_parameters

from sim2real_bridge.checks.offline import offline_checks
from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.importers.importing import import_path

WIDE = LIMITS | {"min_position": -4.0, "max_position": 4.0}


def missing(path, answers=None):
    done = import_path(Path(path), answers or {}, Path("unfinished.yaml"))
    Path("unfinished.yaml").unlink(missing_ok=True)
    return sorted(done.missing)


def imported(path, answers=None):
    """What was written to policy.yaml."""
    Path("policy.yaml").unlink(missing_ok=True)
    assert import_path(Path(path), answers or {}).missing == {}
    return YAML(typ="safe").load(Path("policy.yaml"))


def deployed(**parameters):
    values = {
        "limits": {"all": WIDE},
        "robot": {"emulate_servo": False, "prediction": "none"},
    } | parameters
    return load_deployment("policy.yaml", write_parameters(Path("params.yaml"), values))


def statuses(deployment):
    return {check.name: check.status for check in offline_checks(deployment, latency_s=0.001)}


def write_json(file, document):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(json.dumps(document))
    return Path(file)
