import pytest

from benchmarks import _third_party


@pytest.fixture
def formats():
    """The folder of other projects' real exports."""
    if not (folder := _third_party.SHARED / "formats").is_dir():
        pytest.skip(_third_party.ABSENT)
    return folder


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_LEROBOT_HOME", str(tmp_path / "hub"))
