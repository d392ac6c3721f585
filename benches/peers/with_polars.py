"""Polars on all cores, streaming from one CSV file to another."""

from pathlib import Path

import polars

DEVICE = "cpu"


def predict(rows: Path, weights: dict[str, float], out: Path) -> None:
    terms = (polars.col(name) * weight for name, weight in weights.items())
    polars.scan_csv(rows).select(prediction=polars.sum_horizontal(terms)).with_row_index("row").sink_csv(out)


PEERS = {"predict": [predict]}
