"""Values that are made only when they are read."""

from collections.abc import Callable, Collection, Iterator, Mapping


class Lazy[Key, Value](Mapping[Key, Value]):
    def __init__(self, keys: Collection[Key], value_of: Callable[[Key], Value]) -> None:
        self._keys, self._value_of = keys, value_of

    def __getitem__(self, key: Key) -> Value:
        if key not in self._keys:
            raise KeyError(key)
        return self._value_of(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[Key]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)
