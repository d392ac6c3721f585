"""Adds the lists of options and settings to docstrings, from the tables that the command's help reads."""

import inspect
import textwrap
from typing import Any

from . import _core


def _listed(title: str, entries: list[tuple[str, str]]) -> str:
    lines = (
        textwrap.fill(text, 100, initial_indent=f"  {name:17} ", subsequent_indent=" " * 20)
        for name, text in entries
    )
    return "\n".join([f"\n\n{title}:", *lines])


def document(owner: Any, *, is_ensemble: bool) -> None:
    """A class takes only the options that its signature names, and describes some of those itself."""
    options = _core.option_help(is_ensemble)
    if inspect.isclass(owner):
        names = inspect.signature(owner).parameters.keys() - {"burn_in", "classes", "holdout", "learner"}
        options = [entry for entry in options if entry[0] in names]
    owner.__doc__ = (
        inspect.cleandoc(owner.__doc__ or "")
        + _listed("Options", options)
        + _listed("Settings, each a value or several", _core.setting_help(is_ensemble))
    )
