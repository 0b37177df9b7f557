"""What a filter needs of Ansible."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ansible.errors import AnsibleFilterError
from ansible.parsing.dataloader import DataLoader
from ansible.utils.display import Display

from ....module_utils.errors import JoinError
from ...inputs.variables import PREFIX
from .input_files import InputFiles
from .values import plain


@contextmanager
def filter_errors(name: str) -> Iterator[None]:
    try:
        yield
    except JoinError as error:
        failure = AnsibleFilterError(f"{name}: {error}".replace(PREFIX, ""))
    else:
        return
    # Raised out here, so that Ansible has no chain of causes to print.
    raise failure


def warn(text: str) -> None:
    Display().warning(text)


def filter_files(context: Mapping[str, Any]) -> InputFiles:
    names = ("ansible_search_path", "ansible_inventory_sources")
    return InputFiles(DataLoader(), {name: plain(context.get(name)) for name in names})
