"""When to ask the policy, and how long it takes to answer."""

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.observation.latency import LatencyBudget

LOST_AFTER_NS = to_ns(0.25)  # beyond twice the usual turnaround
MAX_OPEN = 100
PREVIEW_NS = to_ns(0.3)  # of a chunk that should be left when the next arrives
SETTLE_NS = to_ns(0.15)


class Requests:
    """One is in flight at a time, so that each observation is fresh when inference starts."""

    def __init__(self, deployment: Deployment, latency: LatencyBudget) -> None:
        contract, self._latency = deployment.contract, latency
        self.wanted_gap_ns = to_ns(deployment.parameters.runner.request_period_s)
        self._period_ns = contract.period_ns
        self._commit_ns = to_ns(deployment.parameters.motion.commit_s) * (
            not deployment.is_compliant
        )
        self._last_turnaround_ns = 0
        self.reset()

    def reset(self) -> None:
        self._open: dict[tuple[int, int, int], int] = {}  # epoch, tick and stamp: when it was made
        self._not_before_ns = self._preprocessing_ns = 0

    def ask_soon(self) -> None:
        self._not_before_ns = 0

    @property
    def in_flight(self) -> bool:
        return bool(self._open)

    def is_due(self, now_ns: int) -> bool:
        """For a policy that can do without a reply."""
        # The last reply counts too, since a slow model is long in earning the estimate's trust.
        usual_ns = max(self._latency.turnaround.estimate.p99_ns, self._last_turnaround_ns)
        patience_ns = LOST_AFTER_NS + 2 * usual_ns
        if self._open and now_ns - next(reversed(self._open.values())) < patience_ns:
            return False
        return now_ns >= self._not_before_ns

    def late_rows(self, stamp_ns: int, now_ns: int) -> int:
        """Of the reply to an observation that is made now."""
        usable_ns = now_ns + self._latency.turnaround.estimate.p99_ns + self._commit_ns
        return max(-((stamp_ns - usable_ns) // self._period_ns), 0)

    def note_request(self, epoch: int, tick: int, stamp_ns: int, now_ns: int) -> None:
        if len(self._open) >= MAX_OPEN:
            del self._open[next(iter(self._open))]
        self._open[epoch, tick, stamp_ns] = now_ns

    def note_preprocessing(self, duration_ns: int) -> None:
        self._preprocessing_ns = duration_ns
        self._latency.preprocessing.add(duration_ns)

    def note_reply(self, reply: ActionChunk, now_ns: int, armed: bool) -> bool:
        """False if it answers nothing that is open."""
        if (made_ns := self._open.get((reply.epoch, reply.tick, reply.stamp_ns))) is None:
            return False
        self._open = {key: time_ns for key, time_ns in self._open.items() if time_ns > made_ns}
        latency, turnaround_ns = self._latency, now_ns - made_ns
        self._last_turnaround_ns = turnaround_ns
        latency.turnaround.add(turnaround_ns)
        latency.inference.add(reply.inference_ns)
        latency.transport.add(turnaround_ns - reply.inference_ns - self._preprocessing_ns)
        self._period_ns = reply.step_ns
        if armed and len(reply.positions) > 1:
            self._not_before_ns = self._next_request_ns(reply, made_ns, now_ns)
        return True

    def _next_request_ns(self, reply: ActionChunk, made_ns: int, now_ns: int) -> int:
        chunk_ns = (len(reply.positions) - 1) * reply.step_ns
        end_ns = reply.stamp_ns + chunk_ns - self._commit_ns
        if end_ns < now_ns:
            # A reply outlasts a whole chunk. Asking again only at rest gets one that can be used.
            return now_ns + chunk_ns + SETTLE_NS
        last_chance_ns = end_ns - self._latency.turnaround.estimate.p99_ns - PREVIEW_NS
        return min(made_ns + self.wanted_gap_ns, last_chance_ns)
