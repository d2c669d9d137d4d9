"""What the `tenon` program says of itself."""

import functools
import re

from harness import tenon


@functools.cache
def commands():
    return re.findall(r"^  (\S+)", tenon("--help").stdout, re.M)


@functools.cache
def help_of(command):
    return tenon(command, "--help").stdout
