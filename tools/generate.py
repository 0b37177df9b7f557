"""Write the roles' argument specs and the variable reference from the one declaration."""

import re
from pathlib import Path

import yaml
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.inputs.variables import PREFIX, VARIABLES, Variable

ROOT = Path(__file__).resolve().parent.parent
_NOTICE = "Made by `make generate` from plugins/plugin_utils/inputs/variables.py."
_INTRODUCTION = """# Variables

All are optional while a control plane or a kubeconfig is at hand.

- A variable that is null or empty text has its default. An unknown `kubejoin_*` name is an error.
- Those marked *cluster* may be set on any hosts, as long as they agree. The others are each host's own.
- A relative input path is looked for as `copy` looks, then beside the inventory, then in the current directory.
  Vaulted values and files work.
- Tag a string `!unsafe` if it holds `{{` that is not for Ansible, or give it as a file.
- Durations are written as `90s`, `15m` or `2h`.

| Variable | Default | Meaning |
|---|---|---|
"""


class _IndentedLists(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: object) -> bool:
        return True


def _option(variable: Variable) -> dict[str, object]:
    default = {} if variable.default is None else {"default": variable.default}
    return {"description": re.sub("`([^`]+)`", r"C(\1)", variable.description), "type": variable.kind, **default}


def _argument_specs(role: Path) -> str:
    summary = yaml.safe_load((role / "meta/main.yml").read_text())["galaxy_info"]["description"]
    options = {PREFIX + name: _option(variable) for name, variable in VARIABLES.items()}
    main = {"short_description": summary, "description": [f"{summary}."], "options": options}
    return f"---\n# {_NOTICE}\n{yaml.dump({'argument_specs': {'main': main}}, Dumper=_IndentedLists, sort_keys=False)}"


def _row(name: str, variable: Variable) -> str:
    default = "" if variable.default in (None, [], {}) else f"`{str(variable.default).replace('False', 'false')}`"
    return f"| `{PREFIX}{name}`{' *cluster*' if variable.cluster_wide else ''} | {default} | {variable.description} |\n"


def files() -> dict[Path, str]:
    roles = (role for role in sorted((ROOT / "roles").iterdir()) if not role.name.startswith("_"))
    reference = f"<!-- {_NOTICE} -->\n{_INTRODUCTION}{''.join(_row(*entry) for entry in VARIABLES.items())}"
    return {ROOT / "docs/variables.md": reference} | {r / "meta/argument_specs.yml": _argument_specs(r) for r in roles}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
