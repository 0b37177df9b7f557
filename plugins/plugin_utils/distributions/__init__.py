"""The distributions. Adding one takes a package beside these and an entry here."""

from __future__ import annotations

from .base import Distribution
from .kubeadm import Kubeadm

DISTRIBUTIONS: dict[str, Distribution] = {distribution.name: distribution for distribution in (Kubeadm(),)}
DEFAULT = Kubeadm.name
