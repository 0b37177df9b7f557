"""`kubejoin_registries` for containerd: a hosts.toml for each registry, and the passwords in config.toml."""

import json
import re
from urllib.parse import urlsplit

from ....module_utils.errors import Problem
from ....module_utils.layout import CONTAINERD_CONFIG, REGISTRY_FILES, STAGE
from ....module_utils.member_protocol import ExpectedFiles
from ....module_utils.protocol import Json
from ... import shell
from ...inputs.provisioning import File
from ...inputs.variables import Settings
from ...model import Bootstrap, ScriptStep
from .. import expected_files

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


def _hosts_files(registries: Json) -> dict[str, str]:
    configs = registries.get("configs", {})
    names = [*registries.get("mirrors", {}), *(name for name, config in configs.items() if config.get("tls"))]
    return {f"{'_default' if name == _ANY else name}/hosts.toml": _hosts_file(name, registries) for name in names}


def tls_files(settings: Settings) -> list[str]:
    sections = (each.get("tls", {}) for each in (settings.registries or {}).get("configs", {}).values())
    return list(dict.fromkeys(path for tls in sections for key, path in tls.items() if key.endswith("_file") and path))


def expected(settings: Settings) -> list[ExpectedFiles]:
    registries, folder = settings.registries or {}, REGISTRY_FILES.partition("/*")[0]
    hosts = {f"{folder}/{name}": text.encode() for name, text in _hosts_files(registries).items()}
    passwords = {CONTAINERD_CONFIG: _passwords(registries.get("configs", {})).encode()}
    return [
        expected_files.matching("registries", REGISTRY_FILES, hosts, rf"(?s)\A{_MARK}\n.*"),
        # The plugin's name depends on the file's version.
        expected_files.matching("registries", CONTAINERD_CONFIG, passwords, rf"(?m)(?:\.configs\.|^  ).* {_MARK}$"),
    ]


def part(settings: Settings) -> Bootstrap:
    """With no registries, it takes out what it has written before."""
    registries = settings.registries or {}
    configs = registries.get("configs", {})
    texts = {f"hosts/{name}": text for name, text in _hosts_files(registries).items()}
    texts["passwords.toml"] = _passwords(configs)
    code = shell.call("kubeadm_configure_registries", *tls_files(settings))
    return Bootstrap(
        files=tuple(File(f"{STAGE}/registries/{name}", text.encode(), 0o600) for name, text in texts.items()),
        library=shell.functions(__file__, "prepare_containerd.sh", "registries.sh"),
        steps=(ScriptStep("configure the registries", code, "Give containerd its mirrors, CAs and passwords."),),
    )
