"""`kubejoin_registries` for containerd: a hosts.toml for each registry, and the passwords in config.toml."""

from __future__ import annotations

import json
import re
from urllib.parse import urlsplit

from ....module_utils.errors import Problem
from ....module_utils.layout import STAGE
from ....module_utils.protocol import Json
from ... import shell
from ...inputs.provisioning import File
from ...inputs.variables import Settings
from ...model import Bootstrap, ScriptStep

_SETTING = "kubejoin_registries"
_HOST = r"(?:[-A-Za-z0-9_]+(?:\.[-A-Za-z0-9_]+)*|\[[0-9a-fA-F:]+\])(?::\d{1,5})?"
_MARK = "# kubejoin.nodes"
_ANY = "*"


def problems(registries: Json) -> list[Problem]:
    mirrors, configs, found = registries.get("mirrors", {}), registries.get("configs", {}), []
    for section, names in (("mirrors", mirrors), ("configs", configs)):
        wrong = (name for name in names if name != _ANY and not re.fullmatch(_HOST, name))
        found += [Problem("is not a registry", "write host or host:port", f"{_SETTING}.{section}.{n}") for n in wrong]
    for name, mirror in mirrors.items():
        where = f"{_SETTING}.mirrors.{name}"
        if mirror.get("rewrite"):
            fix = "remove it. For a prefix, end the endpoint in /v2/PREFIX"
            found.append(Problem("only RKE2's and k3s's containerd can do that", fix, f"{where}.rewrite"))
        if not all(re.fullmatch(rf"(?:https?://)?{_HOST}(?:/[-\w./~]*)?", url) for url in mirror.get("endpoint", ())):
            fix = "write https://host:port, and give any password under configs"
            found.append(Problem("is not a plain URL", fix, f"{where}.endpoint"))
    if configs.get(_ANY, {}).get("auth"):
        found.append(Problem("containerd has no password for all", "name each registry", f"{_SETTING}.configs.*.auth"))
    return found


def _toml(value: object) -> str:
    # TOML has no surrogate pairs, so text stays unescaped.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _tls_lines(host: str, configs: Json) -> list[str]:
    tls = (configs.get(host) or configs.get(_ANY) or {}).get("tls", {})
    pair = [tls[key] for key in ("cert_file", "key_file") if tls.get(key)]
    values = {"ca": tls.get("ca_file"), "client": pair and [pair], "skip_verify": tls.get("insecure_skip_verify")}
    return [f"{key} = {_toml(value)}" for key, value in values.items() if value]


def _hosts_file(name: str, registries: Json) -> str:
    """containerd tries the mirrors in order, and then the registry itself."""
    configs = registries.get("configs", {})
    mirrors = registries.get("mirrors", {})
    lines = [_MARK, *_tls_lines(name, configs)]
    urls = (
        each if "://" in each else f"https://{each}"
        for each in mirrors.get(name, mirrors.get(_ANY, {})).get("endpoint", ())
    )
    for url in dict.fromkeys(each.rstrip("/") for each in urls):
        own = ['capabilities = ["pull", "resolve"]', *["override_path = true"] * bool(urlsplit(url).path)]
        lines += [f"[host.{_toml(url)}]", *(f"  {line}" for line in (*own, *_tls_lines(urlsplit(url).netloc, configs)))]
    return "\n".join([*lines, ""])


def _passwords(configs: Json) -> str:
    """Each line is marked, so that a later run can take out just these."""
    lines = []
    for name, auth in ((name, config["auth"]) for name, config in configs.items() if config.get("auth")):
        # They are looked up by the host that is dialled.
        host = "registry-1.docker.io" if name == "docker.io" and "registry-1.docker.io" not in configs else name
        lines.append(f'[plugins."@PLUGIN@".registry.configs.{_toml(host)}.auth]')
        lines += [f"  {key.replace('_', '')} = {_toml(value)}" for key, value in auth.items()]
    return "".join(f"{line} {_MARK}\n" for line in lines)


def part(settings: Settings) -> Bootstrap:
    """With no registries, it takes out what it has written before."""
    registries = settings.registries or {}
    configs = registries.get("configs", {})
    names = [*registries.get("mirrors", {}), *(name for name, config in configs.items() if config.get("tls"))]
    texts = {
        f"hosts/{'_default' if name == _ANY else name}/hosts.toml": _hosts_file(name, registries) for name in names
    }
    texts["passwords.toml"] = _passwords(configs)
    tls_files = [
        path for each in configs.values() for key, path in each.get("tls", {}).items() if key.endswith("_file")
    ]
    code = shell.call("kubeadm_configure_registries", *dict.fromkeys(filter(None, tls_files)))
    return Bootstrap(
        files=tuple(File(f"{STAGE}/registries/{name}", text.encode(), 0o600) for name, text in texts.items()),
        library=shell.functions(__file__, "prepare_containerd.sh", "registries.sh"),
        steps=(ScriptStep("configure the registries", code, "Give containerd its mirrors, CAs and passwords."),),
    )
