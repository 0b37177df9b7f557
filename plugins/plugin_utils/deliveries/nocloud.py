"""A NoCloud seed disk."""

from __future__ import annotations

import io
import time
from collections.abc import Mapping
from unittest import mock

from ...module_utils.errors import refuse

_SOME_DAY = 1_577_836_800


def iso(files: Mapping[str, bytes]) -> bytes:
    try:
        import pycdlib
    except ImportError:
        raise refuse("nocloud needs pycdlib on the controller", "pip install pycdlib", "kubejoin_platform") from None
    image, disk = io.BytesIO(), pycdlib.PyCdlib()
    # pycdlib stamps the local time everywhere, and has no setting against it.
    with mock.patch("time.time", lambda: _SOME_DAY), mock.patch("time.localtime", time.gmtime):
        disk.new(interchange_level=3, joliet=3, rock_ridge="1.09", vol_ident="cidata")
        for name, content in files.items():
            plain_name = f"/{name.replace('-', '').upper()}.;1"
            disk.add_fp(io.BytesIO(content), len(content), plain_name, rr_name=name, joliet_path=f"/{name}")
        disk.write_fp(image)
    return image.getvalue()
