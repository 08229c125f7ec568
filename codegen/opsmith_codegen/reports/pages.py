"""Renders and saves a page. Templates escape every value that is not marked as markup."""

from __future__ import annotations

import os
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2

from opsmith.core.errors import ArgumentError


def check_target(path: Path) -> None:
    """Refuses, before any work is done, a path that a page cannot be saved at."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ArgumentError(f"--html: cannot make the folder of {path}: {error.strerror}") from None
    if path.exists() and not path.is_file():
        raise ArgumentError(f"--html: expected a file, but {path} is not one")
    if not os.access(path.parent, os.W_OK):
        raise ArgumentError(f"--html: cannot write in {path.parent}")


def save_page(path: Path, template: str, **context: Any) -> None:
    """An earlier file stays until the new one is whole."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or "", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "share": percent}
    made = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")
    text = environment.get_template(template).render(made=made, **context)
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".opsmith-") as scratch:
        draft = Path(scratch, path.name)
        draft.write_text(text + "\n", "utf-8", "backslashreplace")
        draft.replace(path)


def percent(value: float) -> str:
    return "<1%" if 0 < value < 0.005 else f"{value:.0%}"
