import json
import re
import shutil

import yaml

from tests import openshift, samples, support
from tools import generate

PUBLIC = {
    "module": {"bootstrap_ignition", "machine_config", "cluster_info", "join_token", "node_join", "user_data"},
    "filter": {
        "from_cluster_api",
        "ignition_merge",
        "ignition_load_balancers",
        "kubeadm_ca_cert_hashes",
        "kubeadm_join_configuration",
        "registration_addresses",
        "user_data",
    },
    "role": {"control_plane", "remove", "status", "update", "worker"},
}


def documentation(kind, folder):
    names = [f"kubejoin.nodes.{name}" for name in PUBLIC[kind]]
    run = support.ansible("ansible-doc", "--json", "-t", kind, *names, folder=folder).succeeded()
    found = json.loads(run.output[run.output.index("{") :])
    assert sorted(found) == sorted(names)
    return found


def test_generated_files_are_current():
    for path, text in generate.files().items():
        assert path.read_text() == text, "run `make generate`"


def test_every_public_plugin_is_listed_here():
    for kind, folder in (("module", "plugins/modules"), ("filter", "plugins/filter"), ("role", "roles")):
        assert {path.stem for path in (support.ROOT / folder).iterdir() if path.name[0] != "_"} == PUBLIC[kind]


def test_roles_answer_ansible_doc(tmp_path):
    for role in documentation("role", tmp_path).values():
        assert role["entry_points"]["main"]["options"]["kubejoin_via"]["default"] == "ssh"


def test_the_examples_that_need_no_cluster_run(tmp_path):
    plugins = [*documentation("filter", tmp_path).values(), *documentation("module", tmp_path).values()]
    need_a_cluster = ("cluster_info", "join_token", "node_join")  # the lab runs them, as docs/examples/steps.yml
    offline = [plugin for plugin in plugins if plugin["doc"].get("module") not in need_a_cluster]
    (tmp_path / "ca.crt").write_text(support.key_pair("ca").certificate)
    by_token = {"token": support.TOKEN, "apiServerEndpoint": "api:6443", "caCertHashes": [samples.PIN]}
    (tmp_path / "join.yaml").write_text(yaml.safe_dump({"discovery": {"bootstrapToken": by_token}}))
    shutil.copy(support.ROOT / "docs/examples/cluster-api.yaml", tmp_path)
    shutil.copytree(support.ROOT / "docs/examples/machine-config", tmp_path, dirs_exist_ok=True)
    openshift.install_directory(tmp_path / "install")
    tasks = [task for plugin in offline for task in yaml.safe_load(plugin["examples"])]
    play = {"hosts": "localhost", "gather_facts": False, "vars": {"join_token": support.TOKEN}, "tasks": tasks}
    support.ansible("ansible-playbook", support.write_json(tmp_path / "site.yml", [play]), folder=tmp_path).succeeded()
    assert "kubeadm.k8s.io/v1beta4" in (tmp_path / "join-1.34.yaml").read_text()
    assert "{{ ds.meta_data.local_hostname }}" in (tmp_path / "imported-user-data").read_text()
    assert (tmp_path / "rendered/machine-pools/worker.yaml").exists()
    assert json.loads((tmp_path / "edited.ign").read_text())["storage"]["files"]
    for path in ("user-data", "kubejoin-out/vm1/user-data"):
        assert (tmp_path / path).read_text().startswith("#cloud-config\n")


def test_the_example_inventory_with_the_example_roles(tmp_path):
    examples = support.ROOT / "docs/examples"
    arguments = ("-i", examples / "declared/inventory.yml", examples / "roles.yml")
    support.ansible("ansible-playbook", *arguments, folder=tmp_path).succeeded()
    tainted = {path.parent.name: "dedicated" in path.read_text() for path in tmp_path.glob("kubejoin-out/*/user-data")}
    assert tainted == {"cp2": False, "vm1": True, "vm2": True}


def test_the_inventories_and_variables_in_the_guides(tmp_path):
    """Those that are about SSH or a live cluster are run for first boot into a declared one; the lab has the rest."""
    declared = support.declared(via="cloud-init", certificate_key=support.CERTIFICATE_KEY)
    given = support.write_json(tmp_path / "declared.json", support.prefixed(declared))
    rebooting, network, instance_data = support.blocks("docs/first-boot.md", "yaml")
    (tmp_path / "host_vars").mkdir()
    (tmp_path / "host_vars/vm1.yml").write_text(rebooting + network)
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/kube_node.yml").write_text(instance_data)
    pages = ("README.md", "docs/joining.md", "docs/first-boot.md")
    for number, page in enumerate(pages):
        (tmp_path / f"hosts{number}").write_text(support.blocks(page, "ini")[0])
    sources = [word for number in range(len(pages)) for word in ("-i", f"hosts{number}")]
    support.ansible(
        "ansible-playbook", *sources, support.ROOT / "join-cluster.yml", "-e", f"@{given}", folder=tmp_path
    ).succeeded()
    assert "{{ ds.meta_data.uuid }}" in (tmp_path / "kubejoin-out/vm20/user-data").read_text()
    assert (tmp_path / "kubejoin-out/w7/user-data").exists()
    assert "10.0.0.21/24" in (tmp_path / "kubejoin-out/vm1/network-config").read_text()
    (tmp_path / "proxmox.yml").write_text(support.blocks("docs/proxmox.md", "yaml")[0])
    arguments = ("-i", "proxmox.yml", support.ROOT / "join-cluster.yml", "-e", f"@{given}", "--limit", "vm2")
    value = re.search(r"--cicustom (\S+)", (support.ROOT / "docs/proxmox.md").read_text())[1].replace("vm1", "vm2")
    assert value in support.ansible("ansible-playbook", *arguments, folder=tmp_path).succeeded().output


def test_links_lead_somewhere():
    for page in (*support.ROOT.glob("*.md"), *support.ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", re.sub(r"`[^`]*`", "", page.read_text())):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
