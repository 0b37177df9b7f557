"""The module that serves every call on a host."""

import base64
import json
import sys
from importlib import import_module
from unittest.mock import Mock

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils import calls, member_protocol, protocol
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.run.adapter import calling

from tests import support


def _serve(folder, table, request, **variables):
    arguments = {"code": calling.code_for_hosts(), "table": table, "request": request}
    tasks = [
        {"kubejoin.nodes._serve": arguments, "register": "served"},
        {"copy": {"content": "{{ served.answer | b64encode }}", "dest": str(folder / "answer")}},
    ]
    support.inventory(
        folder, {}, {"localhost": {"ansible_connection": "local"}}, {"ansible_python_interpreter": sys.executable}
    )
    play = support.write_json(folder / "site.yml", [{"hosts": "all", "gather_facts": False, "tasks": tasks}])
    support.ansible("ansible-playbook", "-i", "inventory.yml", play, folder=folder, **variables).succeeded()
    return json.loads(base64.b64decode((folder / "answer").read_text()))


_COLLECT = calls.encode_request(protocol.COLLECT.name, {"job": "never-started", "wait": 0}, None)


def test_nothing_is_imported_from_the_logins_folder(tmp_path):
    (tmp_path / "fcntl.py").write_text("raise SystemExit('imported from the folder')")
    (tmp_path / "ipaddress.py").write_text("raise SystemExit('imported from the folder')")
    [problem] = _serve(tmp_path, protocol.COLLECT.table, _COLLECT, ANSIBLE_PIPELINING="1")["problems"]
    assert "ended with no result" in problem["cause"]


def test_the_request_is_not_left_in_a_file(tmp_path):
    keeping = {"ANSIBLE_KEEP_REMOTE_FILES": "1", "ANSIBLE_REMOTE_TMP": str(tmp_path / "kept")}
    _serve(tmp_path, protocol.COLLECT.table, _COLLECT, **keeping)
    kept = [path.read_text() for path in (tmp_path / "kept").rglob("*.py")]
    assert kept and not any(_COLLECT in text for text in kept)


_CALLS = [
    call
    for module in (protocol, member_protocol)
    for call in vars(module).values()
    if isinstance(call, protocol.HostCall | protocol.ClusterCall)
]


@pytest.mark.parametrize("table", sorted({call.table for call in _CALLS}))
def test_each_call_is_in_its_table(table):
    served = import_module(f"{calls.__package__}.{table}").CALLS
    assert served.keys() == {call.name for call in _CALLS if call.table == table}


@pytest.mark.parametrize("call", [call for call in _CALLS if call.table == "apply_calls"], ids=lambda call: call.name)
@pytest.mark.parametrize("check_mode", [True, False])
def test_a_call_that_changes_a_host_is_not_sent_in_check_mode(call, check_mode):
    action, reply_to = Mock(), Mock()
    action._task.check_mode = check_mode
    action._execute_module.return_value = {"answer": "served"}
    calling.over_connection(calling.Order(call, {}, None, reply_to), action, {})
    [reply] = reply_to.send.call_args.args
    assert action._execute_module.called != check_mode
    assert ("in check mode" if check_mode else "served") in str(reply.answer)
