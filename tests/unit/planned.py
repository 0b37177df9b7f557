"""Reading what the planner has made."""

import base64

import yaml
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import refuse
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.model import Role
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.planning import standalone
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.run import report

from tests import support


def reader_of(files):
    def read(name):
        if name not in files:
            raise refuse(f"there is no file {name}")
        return files[name].encode() if isinstance(files[name], str) else files[name]

    return read


def user_data(role="worker", files_at_hand=(), **settings):
    return standalone.user_data(support.declared(**settings), Role(role), reader_of(dict(files_at_hand)))


def written_files(text):
    entries = yaml.safe_load(text)["write_files"]
    return {e["path"]: base64.b64decode(e["content"]) if "encoding" in e else e["content"].encode() for e in entries}


def preparation_parts(files):
    """The script's functions, and the step that checks the system, which every other step of a preparation needs."""
    script = files["/var/lib/kubejoin/stage/join.sh"].decode()
    [check] = (line.partition("; ")[2] for line in script.splitlines() if "; prepare_system" in line)
    return script.removesuffix("kubejoin_run\n"), check


def join_configuration(text):
    return yaml.safe_load(written_files(text)["/var/lib/kubejoin/stage/kubeadm-join.yaml"])


def steps(plan, kind):
    return [step for step in plan.steps if isinstance(step, kind)]


def row(plan, host):
    return next(each for each in plan.hosts if each.host.name == host)


def blockers(plan):
    return "\n".join(report.grouped(plan.blockers))


def sent_files(plan, host):
    return {file["path"]: base64.b64decode(file["content"]) for file in row(plan, host).payload.job["files"]}


def sent_configuration(plan, host):
    return yaml.safe_load(sent_files(plan, host)["/var/lib/kubejoin/stage/kubeadm-join.yaml"])


def rendered(plan, host):
    return next(iter(row(plan, host).payload.files.values())).decode()
