import json

import pytest
from typer.testing import CliRunner

from sim2real_bridge.cli.main import app


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """Runs `sim2real ablate` or `tune` in this process, and gives its JSON and exit code."""
    monkeypatch.setenv("SIM2REAL_CACHE", str(tmp_path / "cache"))

    def run(command, file, *words):
        words = [command, str(file), "--json", "--workers=1", *map(str, words)]
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        return json.loads(done.stdout.splitlines()[-1]) | {"exit_code": done.exit_code}

    return run
