"""What the bootstrap providers of Cluster API have in common: files, commands and Secrets."""

import base64
import re
from typing import Any

from ....module_utils.errors import refuse
from ....module_utils.protocol import Json
from ...inputs import documents, readers
from ...inputs.readers import Reader, anything, below, list_of, record, text

_JINJA = re.compile(r"\{[{%]")
_reference = record({"secret": record({"name": text, "key": text}, required=("name", "key"))}, required=["secret"])


def title(document: Json) -> str:
    return f"{document['kind']}/{readers.mapping(document.get('metadata') or {}, 'metadata').get('name')}"


class Secrets:
    """Those given as {name: {key: text}}, and the Secrets in the manifest itself."""

    def __init__(self, given: Json, manifest: list[Json]) -> None:
        own = [each for each in manifest if each.get("kind") == "Secret" and isinstance(each.get("metadata"), dict)]
        self._secrets = {str(each["metadata"].get("name")): each for each in own} | given

    def value(self, name: str, key: str, path: str) -> str:
        secret = readers.mapping(self._secrets.get(name) or {}, f"secrets.{name}")
        is_object = secret.get("kind") == "Secret"
        plain, encoded = (secret.get("stringData"), secret.get("data")) if is_object else (secret, None)
        if isinstance(plain, dict) and key in plain:
            return text(plain[key], f"secrets.{name}.{key}")
        if not isinstance(encoded, dict) or key not in encoded:
            raise refuse(f"needs the key {key} of the Secret {name}", "pass it in secrets", path)
        try:
            return documents.decode(base64.b64decode(text(encoded[key], path), validate=True))
        except ValueError:
            raise refuse(
                f"the key {key} of the Secret {name} is not base64", "encode it, or use stringData", path
            ) from None

    def resolve(self, value: Any, path: str) -> str:
        return self.value(**_reference(value, path)["secret"], path=path)


def not_carried(fix: str) -> Reader[None]:
    """For a field with no counterpart here. One that is false, zero or empty says nothing, and is let through."""

    def read(value: Any, path: str) -> None:
        if value:
            raise refuse("cannot be carried over", fix, path)

    return read


def literal(value: Any, path: str) -> Any:
    """Cluster API fills instance data in everywhere. We do so only in names, kubelet arguments, files and commands."""
    if isinstance(value, dict | list):
        for key, entry in value.items() if isinstance(value, dict) else enumerate(value):
            literal(entry, below(path, key) if isinstance(value, dict) else f"{path}[{key}]")
    elif isinstance(value, str) and _JINJA.search(value):
        raise refuse("uses instance data, which cannot be carried over here", "write the value itself", path)
    return value


def snake_case(*fields: str, **special: Reader[Any]) -> Reader[Json]:
    """A mapping whose fields are ours but for their spelling."""
    read = record({**dict.fromkeys(fields, literal), **special})
    return lambda value, path: {
        re.sub("(?<=[a-z])([A-Z]+)", r"_\1", key).lower(): entry for key, entry in read(value, path).items()
    }


def commands(templated: bool) -> Reader[list[Any]]:
    def command(value: Any, path: str) -> Any:
        return {"run": value, "instance_data": True} if templated and _JINJA.search(text(value, path)) else value

    return list_of(command)


def files(secrets: Secrets, templated: bool) -> Reader[list[Json]]:
    fields = record(
        {
            **dict.fromkeys(("path", "owner", "permissions", "encoding", "append"), literal),
            "content": text,
            "contentFrom": secrets.resolve,
            "contentFormat": lambda value, path: not_carried("fill the template in")(value != "Raw", path),
        },
        required=["path"],
    )

    def file(value: Any, path: str) -> Json:
        given = fields(value, path)
        if given.get("content") and "contentFrom" in given:
            raise refuse("has both content and contentFrom", "keep one", path)
        content = given.get("contentFrom", given.get("content", ""))
        uses_data = templated and not given.get("encoding") and bool(_JINJA.search(content))
        more = {key: given.get(key) for key in ("owner", "encoding", "append")}
        more |= {"mode": given.get("permissions"), "instance_data": uses_data}
        return {"path": given["path"], "content": content, **{key: entry for key, entry in more.items() if entry}}

    # A ClusterClass writes there only so that its patches have a list to add to.
    return lambda value, path: [each for each in list_of(file)(value, path) if each["path"] != "/dev/null"]


ntp = snake_case("servers", enabled=anything)
