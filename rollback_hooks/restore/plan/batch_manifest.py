"""A batch's manifest: a Markdown table that people can read, and all that `resume` needs."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rollback_hooks.base.errors import ConfigError
from rollback_hooks.workspace.log.entry import code, uncode

STATUSES = ("pending", "running", "done", "failed")
_ROW = re.compile(rf"\|\s*[0-9]+\s*\|\s*`([^`]+)`\s*\|\s*({'|'.join(STATUSES)})\s*\|\s*(-?[0-9]{{0,9}})\s*\|\s*")
_JOB = re.compile(r"^```json\s*\n(.*?)^```", re.MULTILINE | re.DOTALL)


class Job(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    command: Annotated[list[str], Field(min_length=1)]
    folder: str = ""
    """The folder in which the command runs, relative to the workspace."""
    commit: bool = False
    every: Annotated[int, Field(gt=0)] = 10
    interval: Annotated[float, Field(gt=0)] = 1800


@dataclass(frozen=True)
class Row:
    number: int
    item: str
    status: str = "pending"
    exit_code: int | None = None

    @cached_property
    def line(self) -> str:
        """The row as Markdown. It is cached, because the whole table is written after each item."""
        item = code(self.item).replace("|", "%7C")
        return f"| {self.number} | {item} | {self.status} | {'' if self.exit_code is None else self.exit_code} |\n"


def render(name: str, job: Job, rows: list[Row]) -> str:
    head = f"# Batch {name}\n\n`rollback-hooks batch resume {name}` runs each item that is not done.\n\n"
    table = "| # | Item | Status | Exit code |\n|---|---|---|---|\n" + "".join(row.line for row in rows)
    return f"{head}```json\n{json.dumps(job.model_dump())}\n```\n\n{table}"


def parse(name: str, text: str) -> tuple[Job, list[Row]]:
    rows: list[Row] = []
    for number, line in enumerate(text.split("\n"), 1):
        if found := _ROW.fullmatch(line):
            rows.append(Row(len(rows) + 1, uncode(found[1]), found[2], int(found[3]) if found[3].strip("-") else None))
        elif re.match(r"\|\s*[0-9]", line):
            raise ConfigError(f"Line {number} of the manifest of {name} is not a row of its table. Correct that line.")
    found = _JOB.search(text)
    try:
        return Job.model_validate(json.loads(found[1] if found else "")), rows
    except (ValueError, ValidationError, RecursionError):
        raise ConfigError(f"The manifest of {name} has lost its command. Restore it from a checkpoint.") from None
