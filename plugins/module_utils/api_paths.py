"""The API's collections that both the plan and the calls name."""

NODES = "/api/v1/nodes"
SYSTEM_SECRETS = "/api/v1/namespaces/kube-system/secrets"
CERTIFICATE_REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
CLUSTER_INFO = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
INFRASTRUCTURE = "/apis/config.openshift.io/v1/infrastructures/cluster"
