"""Appending to a host's files, by every delivery."""

import shutil

LINE = "net.ipv4.ip_forward=1\n"
BEFORE = {"commented": f"#{LINE}", "present": f"a\n{LINE}b\n", "longer": "net.ipv4.ip_forward=10\n", "moded": ""}


def test_append_adds_whole_lines_and_keeps_the_mode_and_owner(lab, cluster, controller):
    files = [{"path": f"/etc/lab/{name}", "content": LINE, "append": True} for name in (*BEFORE, "new")]
    files[3] |= {"mode": "0640"}
    unended = {"path": "/etc/lab/unended", "content": LINE.strip(), "append": True}
    lab.extra_files = {f"/etc/lab/{name}": text for name, text in {**BEFORE, "unended": "# a comment"}.items()}
    deliveries = {"w1": {}, "w2": {"via": "cloud-init"}, "w3": {"via": "ignition"}}

    def guard(machine):
        for path in lab.extra_files:
            machine.path(path).chmod(0o600)
            shutil.chown(machine.path(path), 1, 4)

    machines = lab.boot(w1=21)
    guard(machines[0])
    controller.inventory({"cp1": {}}, deliveries, files=[*files, unended])
    controller.join().succeeded()
    machines += [lab.boot_from(controller.output(f"w{n}"), f"w{n}", 20 + n, before=guard) for n in (2, 3)]
    for machine in machines:
        machine.assert_joined()
        found = {name: machine.path(f"/etc/lab/{name}").read_text() for name in (*BEFORE, "new", "unended")}
        expected = {
            "commented": f"#{LINE}{LINE}",
            "present": BEFORE["present"],
            "longer": BEFORE["longer"] + LINE,
            "moded": LINE,
            "new": LINE,
            "unended": f"# a comment\n{LINE.strip()}",
        }
        if machine.name == "w3":
            # Ignition appends before the system starts, and cannot read what is there.
            expected |= {"present": BEFORE["present"] + LINE, "unended": f"# a comment{LINE.strip()}"}
        assert found == expected, machine.name
        modes = machine.sh("cd /etc/lab; stat -c '%a %U:%G' commented moded new").splitlines()
        assert modes == ["600 daemon:adm", "640 daemon:adm", "644 root:root"], machine.name
