---
# What a cluster needs in the lab, which has no registry and whose nodes are containers. Yours needs none of it.
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
skipPhases: [addon/coredns, addon/kube-proxy]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
etcd:
  local:
    imageTag: 3.5.16-0
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
oomScoreAdj: 0
imageGCHighThresholdPercent: 100
evictionHard:
  nodefs.available: "0%"
  imagefs.available: "0%"
