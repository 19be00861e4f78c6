"""Writes a query's result as a file."""

import io
from collections.abc import Collection, Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from afteraction.api.display import distinct_names, to_json, values_of, write_csv


def write_result(
    batches: pa.RecordBatchReader, json_columns: Collection[str], form: str, file: IO[bytes]
) -> Iterator[int]:
    """Writes `parquet`, `csv` or `json` lines, and gives the number of rows of each batch once it is written."""
    names = distinct_names(batches.schema.names)
    if form == "parquet":
        with pq.ParquetWriter(
            file, batches.schema.empty_table().rename_columns(names).schema, compression="zstd"
        ) as writer:
            for batch in batches:
                writer.write_batch(batch.rename_columns(names))
                yield batch.num_rows
        return
    text = io.TextIOWrapper(file, encoding="utf-8", newline="", write_through=True)
    if form == "csv":
        write_csv(text, [batches.schema.names])
    for batch in batches:
        if form == "csv":
            write_csv(text, values_of(batch))
        else:
            text.writelines(
                f"{to_json(dict(zip(names, row, strict=True)))}\n" for row in values_of(batch, json_columns)
            )
        yield batch.num_rows
    text.detach()
