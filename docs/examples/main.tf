# Workers rendered with kubejoin_via=cloud-init and kubejoin_platform=aws.

variable "ami" {
  type = string
}

variable "workers" {
  type    = set(string)
  default = ["vm1", "vm2"]
}

locals {
  files = { for name in var.workers : name => "${path.module}/kubejoin-out/${name}/user-data" }
}

resource "aws_instance" "worker" {
  for_each      = local.files
  ami           = var.ami
  instance_type = "t3.medium"
  tags          = { Name = each.key }

  # As base64, since the file may be gzip. A node that has joined needs no file any more.
  user_data_base64 = fileexists(each.value) ? filebase64(each.value) : null

  lifecycle {
    ignore_changes = [user_data_base64]
  }
}
