"""Runs the manual's `sh` and `python` examples, page by page, and checks the `text` that follows one.

A `bash` block is not run: it installs or times something, or needs a file from elsewhere.
"""

import math
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# What the tests' machine does not have.
ABSENT = ("import torch", "pendulum_sac_measured.csv")
NUMBER = re.compile(r"(-?\d+(?:,\d{3})*(?:\.\d+)?(?:e-?\d+)?)")
# Scores differ in their last digits between widths of SIMD.
TOLERANCE = 0.01


@dataclass
class Example:
    language: str
    code: str
    shown: str = ""


def examples(page: Path) -> Iterator[Example]:
    """Python blocks in a row are one program."""
    found: list[Example] = []
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE):
        if language == "text":
            found[-1].shown += text
        elif language == "python" and found and found[-1].language == "python":
            found[-1].code += text
        else:
            found.append(Example(language, text))
    runnable = (example for example in found if example.language in ("sh", "python"))
    return (example for example in runnable if not any(word in example.code for word in ABSENT))


def begins_with(printed: str, shown: str) -> bool:
    """Whether they have the same words and nearly the same numbers, as far as `shown` goes."""
    printed_parts, shown_parts = (NUMBER.split(" ".join(text.split())) for text in (printed, shown))
    if len(printed_parts) < len(shown_parts) or not printed_parts[len(shown_parts) - 1].startswith(
        shown_parts[-1]
    ):
        return False
    pairs = list(zip(printed_parts, shown_parts[:-1], strict=False))
    numbers = ([float(part.replace(",", "")) for part in pair] for pair in pairs[1::2])
    return all(a == b for a, b in pairs[::2]) and all(
        math.isclose(a, b, rel_tol=TOLERANCE) for a, b in numbers
    )


def shows(printed: str, shown: str) -> bool:
    """Whether the lines that are `shown` begin lines that were printed, in order. A `…` stands for others."""
    lines = iter(printed.splitlines())
    wanted = (line.removesuffix("…") for line in shown.splitlines())
    return all(any(begins_with(line, start) for line in lines) for start in wanted)


def test_output_is_compared_by_its_words_and_numbers() -> None:
    printed = "rank  mse\n1  0.2971\n2  1,204 rows"
    assert shows(printed, "rank mse\n…\n2  1,200 …") and shows(printed, "1  0.2970")
    for wrong in ["1  0.31", "rank mae", "2  1,204 rows\n1  0.2971", "1  0.2971  3"]:
        assert not shows(printed, wrong)


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.stem)
def test_the_examples_run_as_shown(page: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    binary = shlex.quote(os.environ.get("MANYFIT", str(ROOT / "target/release/manyfit")))
    manyfit = f'manyfit() {{ {binary} "$@"; }}\n'
    for example in examples(page):
        if example.language == "python":
            words = [sys.executable, "-c", example.code]
        else:
            words = ["bash", "-e", "-o", "pipefail", "-c", manyfit + example.code]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{example.code}\n{done.stderr}"
        assert shows(done.stdout, example.shown), f"{example.code}\nprints\n{done.stdout}"
