"""The distributions. Adding one takes a package beside these and an entry here."""

from .base import Distribution
from .kubeadm import Kubeadm
from .openshift import OpenShift
from .rancher import Rancher
from .rancher.flavours import K3S, RKE2

DISTRIBUTIONS: dict[str, Distribution] = {
    distribution.name: distribution for distribution in (OpenShift(), Rancher(RKE2), Rancher(K3S), Kubeadm())
}
DEFAULT = Kubeadm.name
