"""The Terraform example, planned by Terraform against a mock of the real AWS provider's schema."""

import shutil
import subprocess

from tests import conda, support

CHECK = """
mock_provider "aws" {}
run "plan" {
  command = plan
  variables { ami = "ami-0" }
  assert {
    condition     = startswith(base64decode(aws_instance.worker["vm1"].user_data_base64), "#cloud-config")
    error_message = "vm1 does not get its user-data"
  }
}
"""


def test_the_terraform_example(tmp_path):
    examples, prefix = support.ROOT / "docs/examples", tmp_path / "programs"
    arguments = ("-i", examples / "declared/inventory.yml", support.ROOT / "join-cluster.yml", "--limit", "vm1")
    support.ansible("ansible-playbook", *arguments, "-e", "kubejoin_platform=aws", folder=tmp_path).succeeded()
    shutil.copy(examples / "main.tf", tmp_path)
    (tmp_path / "plan.tftest.hcl").write_text(CHECK)
    conda.install(["terraform", "terraform-provider-aws"], prefix)
    [provider] = (path for path in prefix.rglob("terraform-provider-aws*") if path.stat().st_size > 10**8)
    mirror = tmp_path / "providers/registry.terraform.io/hashicorp/aws/1.0.0/linux_amd64"
    mirror.mkdir(parents=True)
    (mirror / "terraform-provider-aws").symlink_to(provider)
    for command in (["init", "-plugin-dir=providers"], ["test"]):
        variables = {"CHECKPOINT_DISABLE": "1", "HOME": str(tmp_path)}
        subprocess.run([prefix / "bin/terraform", *command], cwd=tmp_path, env=variables, check=True)
    subprocess.run([prefix / "bin/terraform", "fmt", "-check", examples / "proxmox.tf"], env=variables, check=True)
