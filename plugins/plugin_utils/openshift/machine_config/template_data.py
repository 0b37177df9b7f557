"""What upstream's templates see: the ControllerConfig under its Go names, and upstream's functions."""

import base64
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from ....module_utils.errors import refuse
from ....module_utils.protocol import Json
from ...inputs import readers
from ..go_template.evaluator import Struct, printed
from .manifests import part

_ON_PREMISES = {
    "BareMetal": "baremetal",
    "oVirt": "ovirt",
    "OpenStack": "openstack",
    "VSphere": "vsphere",
    "Nutanix": "nutanix",
}
_WITH_OWN_LAYER = (
    *_ON_PREMISES,
    "AWS",
    "Azure",
    "GCP",
    "Libvirt",
    "KubeVirt",
    "PowerVS",
    "AlibabaCloud",
    "External",
    "None",
)
_EXTERNAL_CLOUDS = [
    "AWS",
    "Azure",
    "GCP",
    "AlibabaCloud",
    "IBMCloud",
    "KubeVirt",
    "Nutanix",
    "OpenStack",
    "PowerVS",
    "VSphere",
]
_CREDENTIAL_PROVIDERS = {"AWS": "ecr", "GCP": "gcr", "Azure": "acr"}
_TOPOLOGY_LAYERS = {"SingleReplica": "sno", "DualReplica": "two-node-with-fencing"}
_BYTES = (
    "kubeapiserverservingcadata",
    "rootcadata",
    "cloudprovidercadata",
    "additionaltrustbundle",
    "internalregistrypullsecret",
)
_TOP_FIELDS = [
    "clusterdnsip",
    "cloudproviderconfig",
    "platform",
    "etcddiscoverydomain",
    "baseoscontainerimage",
    "osimageurl",
    "releaseimage",
    "baseosextensionscontainerimage",
    "proxy",
    "infra",
    "dns",
    "ipfamilies",
    "networktype",
    "network",
]
_JSON_NAMES = {"apiserverinternalurl": "apiserverinternaluri"}
_TLS_1_3 = ["TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"]
_TLS_1_2 = {
    f"ECDHE-{signature}-{openssl}": f"TLS_ECDHE_{signature}_WITH_{iana}"
    for openssl, iana in (
        ("AES128-GCM-SHA256", "AES_128_GCM_SHA256"),
        ("AES256-GCM-SHA384", "AES_256_GCM_SHA384"),
        ("CHACHA20-POLY1305", "CHACHA20_POLY1305_SHA256"),
    )
    for signature in ("ECDSA", "RSA")
}


class _GoNames(Struct):
    """Go's names differ from the JSON keys by case alone, but for one."""

    def __init__(self, values: Json) -> None:
        self.values = {str(key).lower(): value for key, value in values.items() if value is not None}

    def field(self, name: str) -> Any:
        key = _JSON_NAMES.get(name.lower(), name.lower())
        # An absent string prints as nothing, an absent pointer is false, and an absent spec or status is empty.
        return _as_go(self.values.get(key, {} if key in ("spec", "status") else ""))


def _as_go(value: Any) -> Any:
    return (
        _GoNames(value) if isinstance(value, dict) else list(map(_as_go, value)) if isinstance(value, list) else value
    )


def _tls_settings(profile: Json) -> tuple[str, list[str]]:
    kind, custom = profile.get("type") or "Intermediate", part(profile, "custom")
    if kind in ("Intermediate", "Modern"):
        return ("VersionTLS13", _TLS_1_3) if kind == "Modern" else ("VersionTLS12", [*_TLS_1_3, *_TLS_1_2.values()])
    ciphers = readers.list_of(readers.text)(custom.get("ciphers") or [], "tlsSecurityProfile.custom.ciphers")
    if kind != "Custom" or not set(ciphers) <= {*_TLS_1_3, *_TLS_1_2}:
        fix = "use Intermediate, Modern, or Custom with ciphers of those two"
        raise refuse("upstream's list of older ciphers varies by release", fix, "APIServer: spec.tlsSecurityProfile")
    return str(custom.get("minTLSVersion", "")), [_TLS_1_2.get(cipher, cipher) for cipher in ciphers]


class RenderConfig(_GoNames):
    def __init__(self, spec: Json, pull_secret: str | None, tls_profile: Json) -> None:
        minimum, ciphers = _tls_settings(tls_profile)
        added = {"pullSecret": pull_secret, "tlsMinVersion": minimum, "tlsCipherSuites": ciphers}
        self.for_jinja = {key: value for key, value in {**spec, **added}.items() if value is not None}
        super().__init__({key: value for key, value in spec.items() if key != "pullSecret"} | added)
        status = part(spec, "infra", "status")
        self.topology = str(status.get("controlPlaneTopology", ""))
        self.platform = str(part(status, "platformStatus").get("type") or "")
        if self.platform in ("", "_base"):
            raise refuse("missing", "name the platform, or None", "spec.infra.status.platformStatus.type")
        self.platform_status = part(status, "platformStatus", self.platform.lower())

    def field(self, name: str) -> Any:
        key = name.lower()
        if key in ("images", "constants"):
            return (
                part(self.values, key) if key == "images" else {"APIServerURLFile": "/etc/kubernetes/apiserver-url.env"}
            )
        if key in _BYTES:
            return base64.b64decode(self.values.get(key, ""))
        if key not in self.values and key not in _TOP_FIELDS:
            raise ValueError("it needs the option pull_secret" if key == "pullsecret" else f"there is no field {name}")
        return super().field(name)

    @property
    def hosted_addresses(self) -> Json | None:
        balancers = part(self.platform_status, "cloudLoadBalancerConfig")
        in_use = self.platform in _CREDENTIAL_PROVIDERS and balancers.get("dnsType") == "ClusterHosted"
        return part(balancers, "clusterHosted") if in_use and balancers.get("clusterHosted") is not None else None

    @property
    def layers(self) -> list[str]:
        wanted = (
            "_base",
            self.platform in _ON_PREMISES and "on-prem",
            self.hosted_addresses is not None and "cloud-platform-alt-dns",
            self.platform.lower() if self.platform in _WITH_OWN_LAYER else "none",
            _TOPOLOGY_LAYERS.get(self.topology),
        )
        return [layer for layer in wanted if layer]


def _on_premises(key: str) -> Callable[[RenderConfig], Any]:
    def addresses(data: RenderConfig) -> Any:
        if data.platform not in _ON_PREMISES:
            raise ValueError(f"the platform {data.platform} has no {key}")
        return data.platform_status.get(key) or []

    return addresses


def _hosted(key: str) -> Callable[[RenderConfig], Any]:
    def addresses(data: RenderConfig) -> Any:
        if data.hosted_addresses is None:
            raise ValueError(f"there are no {key} without cluster-hosted DNS")
        return data.hosted_addresses.get(key) or []

    return addresses


def _cloud_provider(data: RenderConfig) -> str:
    by_state = (
        data.platform == "External" and part(data.platform_status, "cloudControllerManager").get("state") == "External"
    )
    return "external" if by_state or data.platform in _EXTERNAL_CLOUDS else ""


def _credential_provider_flags(data: RenderConfig) -> str:
    if data.platform not in _CREDENTIAL_PROVIDERS:
        return ""
    config = f"/etc/kubernetes/credential-providers/{_CREDENTIAL_PROVIDERS[data.platform]}-credential-provider.yaml"
    programs = "/usr/libexec/kubelet-image-credential-provider-plugins"
    return f"--image-credential-provider-bin-dir={programs} --image-credential-provider-config={config}"


def _has_managed_load_balancer(data: RenderConfig) -> bool:
    status, managed = data.platform_status, "OpenShiftManagedDefault"
    if data.platform not in _ON_PREMISES:
        return True
    usable = status.get("apiServerInternalIPs") if data.platform == "VSphere" else status
    return bool(usable) and part(status, "loadBalancer").get("type", managed) == managed


def _dns_records_type(data: RenderConfig) -> Any:
    has_own = data.platform in _ON_PREMISES and data.platform != "oVirt" and data.platform_status
    return data.platform_status.get("dnsRecordsType", "") if has_own else "Internal"


def _indent(width: int, text: str) -> str:
    margin = " " * min(width, 1000)
    return margin + text.replace("\n", f"\n{margin}")


def _url_port(url: str) -> str:
    parts = urlsplit(url)
    if not parts.port and parts.scheme not in ("http", "https"):
        raise ValueError("the URL has neither a port nor a known scheme")
    return str(parts.port or (443 if parts.scheme == "https" else 80))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "cloudPlatformAPIIntLoadBalancerIPs": _hosted("apiIntLoadBalancerIPs"),
    "cloudPlatformAPILoadBalancerIPs": _hosted("apiLoadBalancerIPs"),
    "cloudPlatformIngressLoadBalancerIPs": _hosted("ingressLoadBalancerIPs"),
    "cloudProvider": _cloud_provider,
    "credentialProviderConfigFlag": _credential_provider_flags,
    "dnsRecordsType": _dns_records_type,
    "indent": _indent,
    "isOpenShiftManagedDefaultLB": _has_managed_load_balancer,
    "join": lambda items, separator: separator.join(items),
    "onPremPlatformAPIServerInternalIPs": _on_premises("apiServerInternalIPs"),
    "onPremPlatformIngressIPs": _on_premises("ingressIPs"),
    "onPremPlatformShortName": lambda data: (
        "kni" if data.platform == "BareMetal" else _ON_PREMISES.get(data.platform, "")
    ),
    "platformType": lambda data: data.platform,
    "toString": lambda value: value.decode() if isinstance(value, bytes) else printed(value),
    "urlHost": lambda url: urlsplit(url).hostname or "",
    "urlPort": _url_port,
}
