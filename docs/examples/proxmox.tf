# Workers rendered with kubejoin_via=cloud-init, kubejoin_platform=proxmox and kubejoin_network.

terraform {
  required_providers {
    proxmox = { source = "bpg/proxmox" }
  }
}

variable "template_id" {
  type = number
}

variable "server" {
  type    = string
  default = "pve"
}

variable "workers" {
  type    = set(string)
  default = ["vm1", "vm2"]
}

locals {
  snippets = {
    for pair in setproduct(var.workers, ["user-data", "meta-data", "network-config"]) :
    "${pair[0]}-${pair[1]}" => "${path.module}/kubejoin-out/${pair[0]}/${pair[0]}-${pair[1]}"
  }
}

resource "proxmox_virtual_environment_file" "snippet" {
  for_each     = local.snippets
  node_name    = var.server
  datastore_id = "local"
  content_type = "snippets"

  source_file {
    path = each.value
  }
}

resource "proxmox_virtual_environment_vm" "worker" {
  for_each  = var.workers
  name      = each.key
  node_name = var.server

  clone {
    vm_id = var.template_id
  }

  initialization {
    user_data_file_id    = proxmox_virtual_environment_file.snippet["${each.key}-user-data"].id
    meta_data_file_id    = proxmox_virtual_environment_file.snippet["${each.key}-meta-data"].id
    network_data_file_id = proxmox_virtual_environment_file.snippet["${each.key}-network-config"].id
  }

  lifecycle {
    ignore_changes = [initialization]
  }
}
