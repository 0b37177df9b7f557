"""The distributions. Adding one takes a package beside these and an entry here."""

from __future__ import annotations

from .base import Distribution
from .kubeadm import Kubeadm
from .openshift import OpenShift

DISTRIBUTIONS: dict[str, Distribution] = {distribution.name: distribution for distribution in (OpenShift(), Kubeadm())}
DEFAULT = Kubeadm.name
