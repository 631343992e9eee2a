"""A read-only mapping from parameters to numbers."""

from collections.abc import Iterable, Iterator, Mapping

from likelier.errors import suggest


class Values(Mapping[str, float]):
    """A number for each estimated parameter. Fixed ones can be looked up, but are not listed."""

    def __init__(
        self,
        names: Iterable[str],
        values: Iterable[float],
        unlisted: Mapping[str, float] | None = None,
    ) -> None:
        self._listed = dict(zip(names, map(float, values), strict=True))
        self._all = {**(unlisted or {}), **self._listed}

    def __getitem__(self, name: str) -> float:
        if name not in self._all:
            raise KeyError(f"There is no parameter {name!r}.{suggest(str(name), self._listed)}")
        return self._all[name]

    def __contains__(self, name: object) -> bool:
        return name in self._listed

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)

    def __repr__(self) -> str:
        return repr(self._listed)
