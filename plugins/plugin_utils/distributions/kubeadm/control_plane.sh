# shellcheck shell=bash disable=SC2154

kubeadm_own_url() {
  local own=${kubeadm_advertised:-$KUBEJOIN_NODE_IP}
  [[ $own != *:* ]] || own=[$own]
  echo "https://$own:$1"
}

kubeadm_votes() {
  local status client=$kubeadm_etcd_pki/healthcheck-client
  status=$(kubejoin_curl -f --cacert "$kubeadm_etcd_pki/ca.crt" --cert "$client.crt" --key "$client.key" -d '{}' "$(kubeadm_own_url 2379)/v3/maintenance/status") || return
  [[ $status == *'"leader"'* && $status != *'"isLearner":'*true* ]] || { echo "this etcd member does not vote"; return 1; }
}

kubeadm_has_etcd() {
  [ ! -e "$kubeadm_etcd_pki/server.crt" ] || kubeadm_votes
}

kubeadm_serves() {
  [ ! -e /etc/kubernetes/manifests/etcd.yaml ] || kubeadm_votes || return
  kubejoin_curl -f -o /dev/null --cert "$(kubeadm_kubelet_pair)" "$(kubeadm_own_url "$1")/readyz"
}
