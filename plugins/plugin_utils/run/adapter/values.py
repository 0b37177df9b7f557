"""Between Ansible's values and plain ones."""

import datetime
from collections.abc import Iterator, Mapping
from typing import Any

from ...inputs import documents


def plain(value: Any) -> Any:
    """Exact built-in types, in place of Ansible's tagged, lazy and vaulted ones. Ansible never templates these."""
    budget = documents.MAX_VALUES

    def convert(item: Any, depth: int) -> Any:
        nonlocal budget
        budget -= 1
        if depth > documents.MAX_DEPTH:
            raise documents.too_deep()
        if budget < 0:
            raise documents.too_many_values()
        if item is None or isinstance(item, bool):
            return item
        if isinstance(item, int | float):
            return int(item) if isinstance(item, int) else float(item)
        if isinstance(item, datetime.date):
            return item.isoformat()
        if isinstance(item, Mapping):
            return {convert(key, depth + 1): convert(item[key], depth + 1) for key in item}
        if isinstance(item, list | tuple | Iterator):
            return [convert(entry, depth + 1) for entry in item]
        return documents.decode(item) if isinstance(item, bytes) else "".join([str(item), ""])

    return convert(value, 0)
