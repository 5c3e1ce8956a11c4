import os

import pytest
from hypothesis import HealthCheck, settings

from benchmarks import _third_party

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def third_party(tmp_path):
    """Gives the folder of a third-party policy, by name."""
    if not _third_party.available():
        pytest.skip(_third_party.ABSENT)
    return lambda name: _third_party.assemble(name, tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("SIM2REAL_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skips are not allowed: {report.longrepr}"
    return report
