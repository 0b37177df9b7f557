"""A NoCloud seed disk."""

import io
from collections.abc import Mapping

from ...module_utils.errors import refuse

_SECTOR = 2048
_DESCRIPTORS = (16, 17)  # the sectors of the primary and the Joliet one
_ROOT_RECORD = 156
_VOLUME_DATES = (813, 830, 864)  # of its creation, its last change and its coming into effect
# 2020-01-01 in ISO 9660's two forms.
_LONG_DATE, _SHORT_DATE = b"2020010100000000\0", bytes([120, 1, 1, 0, 0, 0, 0])


def iso(files: Mapping[str, bytes]) -> bytes:
    try:
        import pycdlib
    except ImportError:
        raise refuse("nocloud needs pycdlib on the controller", "pip install pycdlib", "kubejoin_platform") from None
    stream, disk = io.BytesIO(), pycdlib.PyCdlib()
    disk.new(interchange_level=3, joliet=3, rock_ridge="1.09", vol_ident="cidata")
    for name, content in files.items():
        plain_name = f"/{name.replace('-', '').upper()}.;1"
        disk.add_fp(io.BytesIO(content), len(content), plain_name, rr_name=name, joliet_path=f"/{name}")
    disk.write_fp(stream)
    return _undated(bytearray(stream.getvalue()))


def _undated(image: bytearray) -> bytes:
    """The same files must give the same disk, and pycdlib has no setting against stamping the time."""
    for descriptor in (sector * _SECTOR for sector in _DESCRIPTORS):
        for offset in _VOLUME_DATES:
            _put(image, descriptor + offset, _LONG_DATE)
        root = descriptor + _ROOT_RECORD
        _undate_record(image, root)
        record = int.from_bytes(image[root + 2 : root + 6], "little") * _SECTOR
        while image[record]:
            _undate_record(image, record)
            record += image[record]
    return bytes(image)


def _undate_record(image: bytearray, record: int) -> None:
    _put(image, record + 18, _SHORT_DATE)
    # Rock Ridge's entries follow the name, at an even offset. TF holds more dates.
    entry = record + 33 + (image[record + 32] | 1)
    while entry + 4 <= record + image[record]:
        length = image[entry + 2]
        if image[entry : entry + 2] == b"TF":
            _put(image, entry + 5, _SHORT_DATE * ((length - 5) // len(_SHORT_DATE)))
        entry += length


def _put(image: bytearray, offset: int, value: bytes) -> None:
    image[offset : offset + len(value)] = value
