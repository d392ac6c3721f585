"""Polars on all cores, streaming from one CSV file to another."""

from pathlib import Path

import polars

DEVICE = "cpu"


def predict(rows: Path, weights: dict[str, float], half_width: float, out: Path) -> None:
    terms = (polars.col(name) * weight for name, weight in weights.items())
    table = polars.scan_csv(rows).select(prediction=polars.sum_horizontal(terms))
    prediction = polars.col("prediction")
    table = table.with_columns(lower=prediction - half_width, upper=prediction + half_width)
    table.with_row_index("row").sink_csv(out)


PEERS = {"predict": [predict]}
