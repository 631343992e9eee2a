"""The table in a Parquet file."""

import io

from likelier.data.memory import from_memory
from likelier.data.table import Table
from likelier.errors import DataError


def read_parquet(content: bytes, source: str) -> Table:
    try:
        import pyarrow  # type: ignore[import-untyped]
        from pyarrow import parquet
    except ImportError:
        raise DataError(
            "Reading Parquet needs PyArrow. Install the parquet extra: "
            "pip install 'likelier[parquet]'."
        ) from None
    try:
        file = parquet.ParquetFile(pyarrow.BufferReader(content))
        if file.schema_arrow.pandas_metadata:
            # Only pandas can restore its periods and its index.
            import pandas as pd

            frame = pd.read_parquet(io.BytesIO(content), engine="pyarrow")
            # It restores only those categoricals whose levels are text.
            saved = file.schema_arrow.pandas_metadata["columns"]
            lost = {c["name"] for c in saved if c["pandas_type"] == "categorical"} & set(frame)
            return from_memory(frame.astype(dict.fromkeys(lost, "category")), source)
        table = file.read()
    except (pyarrow.ArrowException, OSError, TypeError) as error:
        raise DataError(f"Cannot read {source} as Parquet: {error}") from None
    return from_memory(table, source)
