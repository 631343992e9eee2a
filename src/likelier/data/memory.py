"""Tables that are already in memory: mappings, and pandas, polars and Arrow tables."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likelier.data.columns import Column, LazyColumn, NumberColumn
from likelier.data.spelling import spell
from likelier.data.table import Table
from likelier.data.words import WordColumn, encode
from likelier.errors import DataError


def from_memory(data: Any, source: str = "") -> Table:
    """Wrap a table, touching none of its columns yet."""
    if hasattr(data, "__dask_graph__"):
        raise DataError(
            "Only fit_groups takes a Dask DataFrame. Call .compute() on it to bring it into memory."
        )
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if _is_from(data, "pandas", "Series") or _is_from(data, "polars", "Series"):
        if data.name is None or data.name == "":
            raise DataError("The Series has no name for the model to use. Write {'y': series}.")
        data = data.to_frame()
    if isinstance(data, Mapping):
        table = _from_mapping(data)
    elif _is_from(data, "pandas", "DataFrame"):
        table = _from_pandas(data, source)
    else:
        table = _from_other_frame(data, source)
    if not table.names or not len(table):
        raise DataError(f"There are no {'rows' if table.names else 'columns'} in the data.")
    return table


def _is_from(value: object, library: str, *classes: str) -> bool:
    # A value cannot come from a library that has not been imported.
    module = sys.modules.get(library)
    return bool(module) and any(isinstance(value, getattr(module, name)) for name in classes)


@contextmanager
def _explained(fault: str) -> Iterator[None]:
    """Each library has exceptions of its own, with no base class in common."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"{fault} {error}") from error


def _name(key: object) -> str:
    return str(key) if isinstance(key, str) else spell(key)


def _from_mapping(data: Mapping[object, object]) -> Table:
    names = [_name(key) for key in data]
    contents = [_sized(name, values) for name, values in zip(names, data.values(), strict=True)]
    lengths = {len(c): name for name, c in zip(names, contents, strict=True) if c is not None}
    if len(lengths) > 1:
        (one, first), (other, second), *_ = lengths.items()
        raise DataError(
            f"The columns differ in length: {one:,} for {first!r} and {other:,} for {second!r}."
        )
    length = next(iter(lengths), 1)
    columns = [
        LazyColumn(_repeated, given, length) if values is None else LazyColumn(_column, values)
        for given, values in zip(data.values(), contents, strict=True)
    ]
    single = {name for name, c in zip(names, contents, strict=True) if c is None and lengths}
    return Table(tuple(names), columns, length, single=frozenset(single))


def _sized(name: str, values: object) -> Sized | None:
    """A column's values as something with a length, or None for a single value."""
    if isinstance(values, np.ndarray):
        return values if values.ndim else None
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        return None
    if isinstance(values, Mapping) or type(values) in (set, frozenset):
        raise DataError(f"Column {name!r} is a {type(values).__name__}. Give a list or an array.")
    is_array = isinstance(values, Sequence) or hasattr(values, "__array__")
    return values if is_array and isinstance(values, Sized) else list(values)


def _from_pandas(frame: Any, source: str) -> Table:
    # The shallow copy keeps the columns in place if the user later adds or drops some.
    frame = frame.copy(deep=False)
    names = [_name(key) for key in frame.columns.tolist()]
    columns = [LazyColumn(_pandas_column_at, frame, index) for index in range(len(names))]
    # A named index, as groupby leaves behind, is data too.
    for level, key in enumerate(frame.index.names):
        if key is not None and _name(key) not in names:
            names.append(_name(key))
            columns.append(LazyColumn(_column, frame.index.get_level_values(level)))
    return Table(tuple(names), columns, len(frame), source)


def _from_other_frame(data: Any, source: str) -> Table:
    import narwhals.stable.v2 as nw

    # Narwhals refuses a repeated name, which matters only if that column is used.
    if _is_from(data, "pyarrow", "Table", "RecordBatch"):
        names, contents = data.column_names, data.columns
    else:
        frame = nw.from_native(data, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            with _explained("The lazy table cannot be collected."):
                return from_memory(frame.collect().to_native(), source)
        if not isinstance(frame, nw.DataFrame):
            raise DataError(
                "The data must be a path, a mapping of columns such as {'y': [1, 2, 3]}, or a "
                f"pandas, polars or Arrow table, not {type(data).__name__}."
            )
        names, contents = frame.columns, [series.to_native() for series in frame.iter_columns()]
    return Table(
        tuple(names), [LazyColumn(_column, values) for values in contents], len(data), source
    )


def _column(values: Any) -> Column:
    if isinstance(values, np.ndarray):
        return _array_column(values)
    if isinstance(values, Sequence):
        return _object_column(values)
    if _is_from(values, "pandas", "Series") or type(values).__module__.startswith("pandas"):
        return _pandas_column(values)
    return _other_column(values)


def _repeated(value: object, length: int) -> Column:
    return _array_column(np.broadcast_to(np.asarray(value), length))


def _array_column(array: NDArray[Any]) -> Column:
    if array.size != len(array):
        raise DataError(f"It has shape {array.shape}, and a column has one value a row.")
    missing = np.ma.getmaskarray(array).ravel() if hasattr(array, "mask") else None
    array = np.asarray(array).reshape(-1)
    if array.dtype.kind in "fiub":
        return NumberColumn(array, missing)
    if array.dtype.kind in "mM":
        # Finer units would come out of tolist() as bare integers.
        array = array.astype(f"{array.dtype.kind}8[us]")
    return _object_column((array if missing is None else np.ma.array(array, mask=missing)).tolist())


def _object_column(cells: Sequence[Any]) -> Column:
    types = set(map(type, cells))
    if all(issubclass(kind, float | int | np.integer | np.bool_ | None) for kind in types):
        missing = np.array([cell is None for cell in cells]) if type(None) in types else None
        # False is the filler that changes no other cell's type.
        values = np.array(cells if missing is None else [False if c is None else c for c in cells])
        # Beside a float, long integers would be rounded to one another.
        is_rounded = values.dtype.kind == "f" and int in types and (abs(values) >= 2**53).any()
        if values.dtype.kind in "fiub" and not is_rounded:
            return NumberColumn(values, missing)
    try:
        return WordColumn(*encode(cells))
    except TypeError:
        raise DataError("It holds lists or other collections, not one value a row.") from None


def _pandas_column_at(frame: Any, index: int) -> Column:
    # A name is looked up three times as fast, but it can stand for several columns.
    columns = frame.columns
    return _pandas_column(frame[columns[index]] if columns.is_unique else frame.iloc[:, index])


def _pandas_column(values: Any) -> Column:
    import pandas as pd

    series = values if isinstance(values, pd.Series) else pd.Series(values)
    dtype: Any = series.dtype
    if isinstance(dtype, np.dtype):
        return _array_column(series.to_numpy())
    if isinstance(dtype, pd.CategoricalDtype):
        codes = np.asarray(series.cat.codes, dtype=np.intp)
        # Iterating over an Index would lengthen a float32.
        levels = dtype.categories.array
        return WordColumn(
            codes, levels, categorical=True, in_order=True, ordered=bool(dtype.ordered)
        )
    if isinstance(dtype, pd.ArrowDtype):
        return _other_column(sys.modules["pyarrow"].array(series))
    if dtype.kind in "fiub" and hasattr(dtype, "numpy_dtype"):
        filled = series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return NumberColumn(filled, series.isna().to_numpy())
    codes, distinct = series.factorize()
    return WordColumn(np.asarray(codes, dtype=np.intp), distinct.tolist())


@_explained("Its type is not one that can be read.")
def _other_column(values: Any) -> Column:
    import narwhals.stable.v2 as nw

    if _is_from(values, "pyarrow", "Array", "ChunkedArray"):
        arrow = sys.modules["pyarrow"]
        values = arrow.chunked_array([values]) if isinstance(values, arrow.Array) else values
        if isinstance(values.type, arrow.DictionaryType):
            return _arrow_categories(values)
        if isinstance(values.type, arrow.ExtensionType):
            return _pandas_column(values.to_pandas())
    series = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return _array_column(np.asarray(values))

    dtype = series.dtype
    if dtype.is_float():
        return NumberColumn(series.to_numpy())
    if (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)) or dtype == nw.Boolean:
        filled = series.fill_null(0 if dtype.is_integer() else False)
        return NumberColumn(filled.to_numpy(), series.is_null().to_numpy())
    categorical = dtype in (nw.Categorical, nw.Enum)
    if not categorical and dtype != nw.String:
        return _object_column(series.to_list())
    # A polars Categorical shares its categories with other columns, and has no order of its own.
    distinct = list(dtype.categories) if isinstance(dtype, nw.Enum) else []
    words = series.cast(nw.String).fill_null("")
    distinct = list(dict.fromkeys(distinct + words.unique().to_list()))
    codes = words.replace_strict(distinct, list(range(len(distinct))), return_dtype=nw.Int64)
    return WordColumn(
        codes.to_numpy(), distinct, categorical=categorical, in_order=dtype == nw.Enum
    )


def _arrow_categories(values: Any) -> Column:
    """Each chunk has a dictionary of its own. The same word in two of them becomes one level."""
    codes, distinct = [], list[object]()
    for chunk in values.chunks:
        own = chunk.indices.cast("int64").fill_null(-1).to_numpy()
        codes.append(np.where(own < 0, -1, own + len(distinct)))
        levels = chunk.dictionary
        distinct += list(levels.to_numpy(False)) if levels.type == "float" else levels.to_pylist()
    return WordColumn(np.concatenate(codes), distinct, categorical=True, in_order=True)
