"""sim2real check."""

from collections import Counter
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sim2real_bridge.checks.offline import offline_checks
from sim2real_bridge.checks.result import Check
from sim2real_bridge.cli.options import parse_settings
from sim2real_bridge.contract.deployment import Deployment, load_deployment
from sim2real_bridge.contract.errors import BridgeError, FileError
from sim2real_bridge.policy.interface import Policy

LIVE_DURATION_S = 3.0


@dataclass(frozen=True)
class Stream:
    """Where messages come from, if anywhere."""

    live: bool = False
    bag: Path | None = None
    duration_s: float | None = None
    namespace: str = ""
    use_sim_time: bool = False
    image_folder: Path | None = None


def run(
    policy: str | None,
    params_file: str,
    settings: list[str],
    stream: Stream,
    latency_s: float | None = None,
) -> list[Check]:
    if stream.live and stream.bag:
        raise BridgeError("--live and --bag are two sources of messages. Choose one.")
    if stream.image_folder and not (stream.live or stream.bag):
        raise BridgeError("--save-images needs images. Add --live or --bag.")
    if stream.duration_s is not None and not 0.5 <= stream.duration_s <= 86_400:
        raise BridgeError(f"--duration {stream.duration_s:g}: give 0.5 to 86400 seconds.")
    checks: list[Check] = []
    try:
        deployment = load_deployment(
            policy, params_file, parse_settings(settings), stream.namespace or None
        )
        checks += offline_checks(deployment, latency_s, partial(_stream_checks, deployment, stream))
    except FileError as error:
        checks.append(Check("files", "fail", str(error)))
    return checks


def _stream_checks(deployment: Deployment, stream: Stream, policy: Policy) -> list[Check]:
    if not (stream.live or stream.bag):
        return []
    if stream.bag:
        from sim2real_bridge.checks.bag import check_bag

        live = check_bag(deployment, stream.bag, stream.namespace, stream.duration_s)
        checks = list(live.checks(policy))
    else:
        try:
            from sim2real_bridge.nodes.live_check import check_live
        except ImportError as error:
            raise BridgeError(f"--live needs ROS 2 ({error}). Source it, or use --bag.") from None
        duration_s = stream.duration_s or LIVE_DURATION_S
        live, checks = check_live(
            deployment, policy, stream.namespace, stream.use_sim_time, duration_s
        )
    if stream.image_folder:
        files = ", ".join(map(str, live.save_images(stream.image_folder)))
        nothing = "None was saved: no input is a picture, or no observation could be made."
        checks.append(Check("images", "ok" if files else "warn", files or nothing))
    return checks


def report(checks: list[Check]) -> tuple[dict[str, Any], str]:
    """For programs, and for people."""
    counts = Counter(check.status for check in checks)
    total = f"{counts['ok']} passed, {counts['fail']} failed, {counts['warn']} to look at."
    result = {"success": not counts["fail"], "checks": [asdict(check) for check in checks]}
    return result, "\n".join([*(check.line() for check in checks), total])
