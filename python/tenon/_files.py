"""Writing files so that a full disk or an interrupt leaves none of them in part."""

import os
from collections.abc import Mapping
from pathlib import Path

from tenon import _native


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write all of them, and make their folders, or do nothing."""
    _native.files_write(tuple((os.fsencode(path), content) for path, content in contents.items()))
