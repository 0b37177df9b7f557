"""What a member's files should hold. The host does the comparing, so that no secret in them comes back."""

import glob
from collections.abc import Mapping

from ...module_utils.digests import digest_of_part
from ...module_utils.member_protocol import ExpectedFiles
from ..inputs.variables import Settings

_ALL = r"(?s).+"


def matching(setting: str, pattern: str, contents: Mapping[str, bytes], part: str = _ALL) -> ExpectedFiles:
    digests = {path: digest for path, content in contents.items() if (digest := digest_of_part(content, part))}
    return ExpectedFiles(setting=setting, pattern=pattern, part=part, digests=digests)


def one(setting: str, path: str, content: bytes) -> ExpectedFiles:
    return matching(setting, glob.escape(path), {path: content})


def of_user(settings: Settings) -> list[ExpectedFiles]:
    """Those whose whole content is known."""
    unknown = {file.path for file in settings.files if file.append or file.instance_data}
    lasting = {f.path: f.content for f in settings.files if not f.path.startswith(("/run/", "/tmp/", "/var/run/"))}
    return [one("files", path, content) for path, content in lasting.items() if path not in unknown]
