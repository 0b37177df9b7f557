"""Each of Ansible's failures is named for what it is, and only silence is taken for a dead host."""

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import ConnectionLost, JoinError, Unreachable
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.run.adapter.calling import failure_of

SSH = "Failed to connect to the host via ssh: "


@pytest.mark.parametrize(
    ("message", "kind", "cause"),
    [
        (SSH + "ssh: connect to host w1 port 22: Connection timed out", Unreachable, "unreachable: connect to host"),
        (SSH + "ssh: Could not resolve hostname sudo-1: Name or service not known", Unreachable, "unreachable"),
        (
            SSH + "channel 0: open failed: connect failed: No route to host\nConnection closed",
            Unreachable,
            "unreachable",
        ),
        (SSH + "debug1: Authenticating\nssh: connect to host w1 port 22: No route to host", Unreachable, "No route"),
        (SSH + "ops@w1: Permission denied (publickey).", JoinError, "the login failed: ops@w1: Permission denied"),
        (SSH + "@@@ WARNING @@@\r\nHost key verification failed.\r\n", JoinError, "the login failed"),
        (SSH + "Connection timed out during banner exchange", ConnectionLost, "the connection failed"),
        (SSH + "Connection reset by 10.0.0.1 port 22", ConnectionLost, "the connection failed"),
        ("Timeout (12s) waiting for privilege escalation prompt: ", JoinError, "cannot become root"),
    ],
)
def test_a_failed_connection(message, kind, cause):
    error = failure_of(message, of_connection=True)
    assert type(error) is kind and cause in str(error)


def test_another_error_is_not_blamed_on_sudo():
    assert "cannot become root: Missing sudo password" in str(failure_of("Missing sudo password", False))
    assert "root" not in str(failure_of("the connection plugin 'shh' was not found", False))
