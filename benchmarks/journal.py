"""A file of results, one JSON object a line, so that a long measurement can stop and go on."""

from __future__ import annotations

import argparse
import json
import os
from pathlib import Path
from typing import Any


class Journal:
    """Records by key. A later record replaces an earlier one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.records: dict[str, dict[str, Any]] = {}
        text = path.read_text() if path.exists() else ""
        whole, _, cut_short = text.rpartition("\n")
        if cut_short:
            path.write_text(text.removesuffix(cut_short))
        for line in whole.splitlines():
            record = json.loads(line)
            self.records[record["key"]] = record

    def add(self, key: str, record: dict[str, Any]) -> None:
        self.records[key] = {**record, "key": key}
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a") as file:
            file.write(json.dumps(self.records[key]) + "\n")


def common_arguments(description: str | None, journal: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("operators", nargs="*", help="default: all")
    parser.add_argument("--package", type=Path, help="default: this project's")
    parser.add_argument("--journal", type=Path, default=Path("build", journal), help="where results are kept")
    parser.add_argument("-j", "--jobs", type=int, default=os.cpu_count() or 1)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after this long")
    return parser
