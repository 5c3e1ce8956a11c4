"""sim2real import."""

import shlex
from pathlib import Path
from typing import Any

from sim2real_bridge.cli.options import parse_settings
from sim2real_bridge.contract.errors import printable
from sim2real_bridge.contract.yaml_file import read_mapping
from sim2real_bridge.importers.importing import import_path


def run(
    path: Path,
    output: Path | None,
    settings: list[str],
    answers_file: Path | None,
    limit_files: list[Path],
) -> tuple[dict[str, Any], str]:
    """The result for programs, and for people."""
    answers = {str(k): v for k, v in read_mapping(answers_file).items()} if answers_file else {}
    done = import_path(path, answers | parse_settings(settings), output, limit_files)
    result = {
        "success": not done.missing,
        "format": done.format,
        "file": done.file and str(done.file),
        "missing": list(done.missing),
        "questions": done.missing,
        "notes": done.notes,
    }
    lines = [f"Read {path} ({done.format}).", *(f"note: {note}" for note in done.notes)]
    lines += [f"missing {name}: {question}" for name, question in done.missing.items()]
    if done.file is None:
        lines.append("Nothing was written. Give each answer with --set NAME=VALUE.")
    elif done.missing:
        lines.append(f"Wrote {done.file}, with gaps for you to fill in.")
    else:
        files = (
            [str(done.file), "robot.yaml"]
            if done.format != "URDF"
            else ["policy.yaml", str(done.file)]
        )
        command = shlex.join(["sim2real", "check", files[0], "--params-file", files[1]])
        lines.append(f"Wrote {done.file}. Next: {command}")
    return result, "\n".join(map(printable, lines))
