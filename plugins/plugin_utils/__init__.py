"""What runs on the controller. An older Python would meet a syntax error in the first file.

Since this file exists, import-linter sees a folder below only if that has an `__init__.py` too.
"""

import platform
import sys

if sys.version_info < (3, 15):  # noqa: UP036
    from ansible.errors import AnsibleError

    raise AnsibleError(
        f"kubejoin.nodes needs Python 3.15 on the controller, and Ansible runs in {platform.python_version()} "
        f"({sys.executable}). Fix: install ansible-core 2.22 or later into Python 3.15, and put it first on PATH"
    )
