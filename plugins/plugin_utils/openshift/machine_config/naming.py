"""Upstream's name for a rendered config: a salted hash of its spec, as Go's YAML library writes it."""

import hashlib
import re
from typing import Any

import yaml

from ....module_utils.protocol import Json

_SALT = bytes.fromhex(
    "107ccee48b38afaf4fe586769d9ad36e195d2ffdac6a2507ae0da0b96e115734db830cceda8d7487"
    "bcb5c097e93e7ea54053b3770fa8d0c5926b3ae385bcee1a211aebca20ad1fea2990944f06ce1716"
)
_WIDTH = 80
_WORDS = ("y", "yes", "n", "no", "true", "false", "on", "off", "null")
_NOT_TEXT_TO_GO = re.compile(
    "|".join(spelling for word in _WORDS for spelling in (word, word.title(), word.upper()))
    + r"""|~||\.(?:nan|NaN|NAN)|[-+]?\.(?:inf|Inf|INF)
    |[-+]?0(?:[xX][0-9a-fA-F_]+|[oO][0-7_]+|[bB][01_]+)
    |[-+]?(?:\.[0-9]+|[0-9][0-9_]*(?:\.[0-9_]*)?)(?:[eE][-+]?[0-9]+)?
    |[-+]?[0-9][0-9_]*(?::[0-5]?[0-9])+(?:\.[0-9_]*)?
    |[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}
      (?:[Tt ][0-9]{1,2}:[0-9]{1,2}:[0-9]{1,2}(?:\.[0-9]+)?(?:Z|[-+][0-9]{2}:[0-9]{2})?)?""",
    re.VERBOSE,
)
_NEEDS_ESCAPE = re.compile('[^ -~\xa0-\ud7ff\ue000-\ufffd]|["\\\\\u2028\u2029\ufeff]')


class _GoDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        # The representer has decided which text needs quotes. PyYAML would add "=" and "<<".
        return "tag:yaml.org,2002:str" if value in ("=", "<<") else super().resolve(kind, value, implicit)

    def write_double_quoted(self, text: str, split: bool = True) -> None:
        """Go folds at the first space of a run, once past the width, and marks a space that follows."""
        self.write_indicator('"', True)
        for index, character in enumerate(text):
            may_fold = character == " " and split and 0 < index < len(text) - 1 and text[index - 1] != " "
            if may_fold and self.column > _WIDTH:
                self.write_indent()
                piece = "\\" if text[index + 1] == " " else ""
            else:
                piece = self._escaped(character) if _NEEDS_ESCAPE.match(character) else character
            self.whitespace = self.indention = False
            self.column += len(piece)
            self.stream.write(piece)
        self.write_indicator('"', False)

    def _escaped(self, character: str) -> str:
        code = ord(character)
        numeric = f"x{code:02X}" if code < 0x100 else f"u{code:04X}" if code < 0x10000 else f"U{code:08X}"
        return f"\\{self.ESCAPE_REPLACEMENTS.get(character, numeric)}"


def _represent_text(dumper: _GoDumper, text: str) -> yaml.ScalarNode:
    quoted = _NOT_TEXT_TO_GO.fullmatch(text) or max(text) > "\uffff"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, '"' if quoted else "|" if "\n" in text else None)


_GoDumper.add_representer(str, _represent_text)


def go_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_GoDumper, width=_WIDTH, allow_unicode=True)


def digest(spec: Json) -> str:
    return hashlib.md5(_SALT + go_yaml(spec).encode(), usedforsecurity=False).hexdigest()
