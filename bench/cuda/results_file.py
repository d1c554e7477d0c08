"""The JSON of a run. It is rewritten after each job, so a killed run keeps what it measured."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bench.cuda.bundle import BenchError


class ResultsFile:
    """Refuses a path that cannot be written at once, and not after the run."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        if self._path.exists() and not self._path.is_file():
            raise BenchError(f"{path} is not a file that the results can replace")
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._draft = self._path.with_name(f".{self._path.name}.{os.getpid()}")
        self._draft.touch()
        self._draft.unlink()
        self._lines: dict[int, tuple[Mapping[str, Any], str]] = {}

    def write(self, results: Mapping[str, Any]) -> None:
        """A reader finds either the last results or these, whole. Each record takes one line."""
        # Encoding thousands of unchanged records after each job would eat into the time budget.
        for i, record in enumerate(results["records"]):
            if i not in self._lines or self._lines[i][0] is not record:
                self._lines[i] = record, json.dumps(record)
        records = ",\n".join(f"  {line}" for _, line in self._lines.values())
        rest = json.dumps({key: results[key] for key in results if key != "records"}, indent=1)
        try:
            self._draft.write_text(f'{rest[:-2]},\n "records": [\n{records}\n ]\n}}\n')
            self._draft.replace(self._path)
        finally:
            self._draft.unlink(missing_ok=True)
