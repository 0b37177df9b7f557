"""Rebooting a host once, however often it is asked."""

from __future__ import annotations

from . import host_facts, programs, scripts
from .member_protocol import Boot, RebootAnswer


def reboot(request: Boot) -> RebootAnswer:
    """Only the boot that the request names is ended. Gives the present one."""
    boot_id, refusal = host_facts.boot_id(), ""
    if boot_id == request["boot_id"] and not scripts.is_busy():
        _, said = programs.attempt(["systemctl", "reboot"])
        state = programs.attempt(["systemctl", "is-system-running"])[1]
        refusal = said if "inhibit" in said and state != "stopping" else ""
    return {"boot_id": boot_id, "refusal": refusal}
