---
# Made by `make generate` from plugins/plugin_utils/inputs/variables.py.
argument_specs:
  main:
    short_description: Joins the hosts of the play as workers
    description:
      - Joins the hosts of the play as workers.
    options:
      kubejoin_via:
        description: 'How the join reaches the host: C(ssh) joins it now; C(cloud-init)
          and C(ignition) write its user-data.'
        type: str
        default: ssh
      kubejoin_distribution:
        description: C(kubeadm), C(rke2), C(k3s) or C(openshift). Detected from a
          live cluster or a version, else C(kubeadm).
        type: str
      kubejoin_control_plane_group:
        description: The inventory group of control planes.
        type: str
        default: kube_control_plane
      kubejoin_worker_group:
        description: The inventory group of workers.
        type: str
        default: kube_node
      kubejoin_kubeconfig:
        description: Reach the cluster from the controller, with this file and the
          controller's kubectl, instead of over SSH through a control plane.
        type: str
      kubejoin_endpoint:
        description: The cluster's stable API address, as C(host) or C(host:port).
          With the version, the CA and a token it declares the cluster, and no control
          plane is contacted.
        type: str
      kubejoin_kubernetes_version:
        description: The cluster's version, quoted. A live cluster must agree.
        type: str
      kubejoin_ca_cert:
        description: The cluster's CA certificate as PEM. A live cluster must agree.
        type: str
      kubejoin_ca_cert_file:
        description: A file that holds the CA certificate.
        type: str
      kubejoin_token:
        description: A join token of your own, which is never revoked. By default
          each host gets a new one.
        type: raw
      kubejoin_certificate_key:
        description: The key of the certificates uploaded to the cluster, for control
          planes. Made for you in a live run.
        type: raw
      kubejoin_kubeadm_version:
        description: The kubeadm of the boot image, where it differs from the cluster's
          version.
        type: str
      kubejoin_pki_dir:
        description: A copy of a control plane's certificates folder. Control planes
          get the shared certificates and keys from it.
        type: str
      kubejoin_embed_lasting_secrets:
        description: Allow secrets that never expire, such as CA keys, into user-data.
        type: bool
        default: false
      kubejoin_registration_method:
        description: 'Which address the node dials to join: C(control-plane-endpoint)
          (the default), C(internal-first), C(internal-only-ips), C(external-only-ips)
          or C(address).'
        type: str
      kubejoin_registration_address:
        description: The C(host) or C(host:port) for the method C(address).
        type: str
      kubejoin_node_name:
        description: The name of the Node. With cloud-init it may use instance data.
        type: str
      kubejoin_node_name_from:
        description: 'Where the name comes from otherwise: C(hostname) (the default
          over SSH), C(inventory) (the default at first boot) or C(metadata) (the
          default at first boot with a cloud provider, or in a pool).'
        type: str
      kubejoin_node_ip:
        description: The node's address, or two for dual stack. By default Kubespray's
          C(ip), the one static address in C(kubejoin_network), or the source address
          of its route to the cluster.
        type: raw
      kubejoin_node_cidr:
        description: Use the node's address in this network, or in two for dual stack.
        type: raw
      kubejoin_node_interface:
        description: Use the node's address on this interface.
        type: str
      kubejoin_external_ip:
        description: 'The node''s external address: for the registration methods of
          a declared cluster, and C(node-external-ip) on RKE2 and k3s.'
        type: str
      kubejoin_pool:
        description: This entry stands for any number of workers that boot from one
          user-data. They are named at boot, are never awaited, and their token is
          not revoked on use. Needs C(kubejoin_user_data_ttl).
        type: bool
        default: false
      kubejoin_labels:
        description: Labels of the Node. Those that a kubelet may not set go through
          the API afterwards.
        type: dict
        default: {}
      kubejoin_taints:
        description: Taints, as C(key=value:Effect) or as mappings. A control plane
          keeps its own beside them; C([]) means none.
        type: raw
      kubejoin_kubelet_args:
        description: Kubelet flags, without their dashes. A list of values repeats
          the flag.
        type: dict
        default: {}
      kubejoin_kubeadm_patches:
        description: 'kubeadm patches: a list of C(target), C(patch) and C(type) (C(strategic),
          the default, C(merge) or C(json)).'
        type: raw
        default: []
      kubejoin_distribution_config:
        description: 'The distribution''s own file (a JoinConfiguration, or C(config.yaml)),
          as a mapping or as text: the base, which the other variables override.'
        type: raw
      kubejoin_distribution_config_file:
        description: A file that holds that base. It may have several documents.
        type: str
      kubejoin_registries:
        description: Image registries' mirrors, CAs and passwords, in the form of
          RKE2's and k3s's C(registries.yaml), as a mapping or as text. Under kubeadm
          it configures containerd.
        type: raw
      kubejoin_vip:
        description: 'For a new cluster: float the address of C(kubejoin_endpoint)
          among the control planes, with keepalived.'
        type: bool
        default: false
      kubejoin_manifests:
        description: 'For a new cluster: files, or C({url, sha256}), to apply once
          and in order, such as a network plugin.'
        type: raw
        default: []
      kubejoin_prepare:
        description: Install and configure what a joining host lacks.
        type: bool
        default: false
      kubejoin_mirror:
        description: Install from this URL in place of the distribution's own releases
          or package repository.
        type: str
      kubejoin_repository_key:
        description: The armoured key that the package repository must be signed with.
          By default it is fetched from there.
        type: str
      kubejoin_airgap_dir:
        description: Install from this folder on the controller, over SSH, and from
          no network.
        type: str
      kubejoin_files:
        description: 'Files to write first: a list of C(path), C(content) or C(src),
          C(owner), C(mode) (quoted), C(encoding) (C(base64), C(gzip) or C(gzip+base64):
          how the content is already encoded), C(append) and C(instance_data).'
        type: raw
        default: []
      kubejoin_boot_commands:
        description: Shell lines to run early in every boot.
        type: raw
        default: []
      kubejoin_pre_commands:
        description: 'Shell lines to run before the join. C({run: line, instance_data:
          true}) fills in cloud-init''s instance data.'
        type: raw
        default: []
      kubejoin_post_commands:
        description: Shell lines to run after the join is verified.
        type: raw
        default: []
      kubejoin_users:
        description: First boot only. A list of C(name), C(gecos), C(groups), C(home_dir),
          C(inactive), C(shell), C(passwd) (a hash), C(primary_group), C(lock_password),
          C(sudo) and C(ssh_authorized_keys).
        type: raw
        default: []
      kubejoin_ntp:
        description: First boot only. C(enabled) and C(servers).
        type: dict
      kubejoin_disks:
        description: First boot only. A list of C(device), C(table_type), C(overwrite),
          and either C(layout) or C(disk_layout) (a list of C(percentage) and C(partition_type)).
        type: list
        default: []
      kubejoin_filesystems:
        description: First boot only. A list of C(device), C(filesystem), C(label),
          C(partition), C(overwrite), C(replace_fs) and C(extra_opts).
        type: list
        default: []
      kubejoin_mounts:
        description: First boot only. A list of fstab lines, each a list of 2 to 6
          fields.
        type: list
        default: []
      kubejoin_cloud_config:
        description: More cloud-config, as a mapping or as text. It adds to the join,
          and can displace nothing.
        type: raw
      kubejoin_ignition_config:
        description: More Ignition, as a mapping or as text. It adds to the join,
          and can displace nothing.
        type: raw
      kubejoin_network:
        description: First boot only. The machine's network, in cloud-init's version
          2 format, as a mapping or as text.
        type: raw
      kubejoin_os_family:
        description: First boot only. C(debian), C(rhel), C(flatcar) or C(fedora-coreos).
          The user-data then carries only that system's steps.
        type: str
      kubejoin_platform:
        description: Fit the user-data to the size limit and encoding of C(aws), C(azure),
          C(gcp), C(openstack), C(hetzner), C(digitalocean) or C(vsphere). C(nocloud)
          also writes C(cidata.iso), and C(proxmox) writes snippets.
        type: str
      kubejoin_output_dir:
        description: Where user-data is written, from the current directory.
        type: str
        default: kubejoin-out
      kubejoin_report:
        description: A path on the controller for the run's result as JSON. It is
          written on failure and in check mode too.
        type: str
      kubejoin_parallel:
        description: How many workers may be joining at once, whatever C(--forks)
          is.
        type: int
        default: 50
      kubejoin_token_ttl:
        description: How long a token for a join over SSH lives.
        type: str
        default: 15m
      kubejoin_user_data_ttl:
        description: How long the credentials in user-data live. By default 2h.
        type: str
      kubejoin_join_timeout:
        description: How long a join, the wait for Ready, a drain or a reboot may
          take.
        type: str
        default: 15m
      kubejoin_drain_allow:
        description: 'What a drain may cost: a list of C(emptydir) (that data is deleted),
          C(unmanaged-pods) (pods with no controller are deleted) and C(local-volumes)
          (pods leave their volumes behind). By default, none of them.'
        type: raw
        default: []
      kubejoin_batch:
        description: 'How many workers an update may have out of service at once:
          a number, or a percentage of the inventory''s workers. At least one.'
        type: raw
        default: 10%
      kubejoin_maintenance_commands:
        description: Shell lines to run while a host is drained for a reboot or an
          upgrade.
        type: raw
        default: []
      kubejoin_wait_for_first_boot:
        description: After writing the user-data, wait until the machine has booted
          and joined.
        type: bool
        default: false
      kubejoin_create:
        description: 'The control plane on which to create a new cluster. For one
          run: refused in an inventory.'
        type: raw
      kubejoin_replace:
        description: 'Hosts whose dead or re-imaged Node is to be taken out, and which
          are then wiped and joined again. For one run: refused in an inventory.'
        type: raw
      kubejoin_remove:
        description: 'Hosts to drain, wipe and take out, with the playbook C(remove_nodes)
          or the role C(remove). For one run: refused in an inventory.'
        type: raw
      kubejoin_reboot:
        description: 'Hosts or groups that C(update_nodes) drains and reboots in turn.
          For one run: refused in an inventory.'
        type: raw
      kubejoin_renew:
        description: 'Hosts or groups whose certificates C(update_nodes) renews. For
          one run: refused in an inventory.'
        type: raw
      kubejoin_upgrade:
        description: 'The release to which C(update_nodes) upgrades a kubeadm cluster.
          For one run: refused in an inventory.'
        type: str
