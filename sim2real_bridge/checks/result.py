"""One line of the preflight."""

from dataclasses import dataclass
from typing import Literal

from sim2real_bridge.contract.errors import printable

Status = Literal["ok", "warn", "fail"]


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str  # unless it is ok: the evidence, then the fix

    def line(self) -> str:
        status = self.status if self.status == "ok" else self.status.upper()
        return f"{status:<5} {self.name:<26} {printable(self.detail)}"


def verdict(name: str, problem: object, fine: str) -> Check:
    return Check(name, "fail", str(problem)) if problem else Check(name, "ok", fine)
