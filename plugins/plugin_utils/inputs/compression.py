"""gzip: the same bytes every time, and no more out of it than the size limit."""

import io
import zlib
from gzip import GzipFile

from ...module_utils.errors import refuse, within
from . import documents


def gzip(content: bytes) -> bytes:
    packed = io.BytesIO()
    # Unlike gzip.compress, this writes the same header under every Python.
    with GzipFile(fileobj=packed, mode="wb", mtime=0) as stream:
        stream.write(content)
    return packed.getvalue()


def gunzip(packed: bytes, path: str) -> bytes:
    with within(path):
        try:
            content = GzipFile(fileobj=io.BytesIO(packed)).read(documents.MAX_BYTES + 1)
        except OSError, EOFError, zlib.error:
            raise refuse("not complete gzip data", "compress it again, or do not declare it as gzip") from None
        if len(content) > documents.MAX_BYTES:
            raise documents.too_large()
    return content
