"""Brings the marks of `device/marks.c` to life, in PTX for a GPU that has mbarriers."""

from __future__ import annotations

import re

FIRST_CAPABILITY = 80

_PREFIX = b"// from sm_80: "
_MARK = re.compile(re.escape(_PREFIX) + rb".*")
_TARGET = re.compile(rb"^\.target sm_75\b", re.MULTILINE)
_OLD_VERSION = re.compile(rb"^\.version (?:6\.\d|7\.0)$", re.MULTILINE)


def enabled(ptx: bytes) -> bytes:
    """An object of release 0.1.0 may supply the fork or the join, and then nothing sets the
    mbarriers up or ends them. The marks of such a program stay comments."""
    marks = b"".join(set(_MARK.findall(ptx)))
    if b"mbarrier.init" not in marks or b"mbarrier.inval" not in marks:
        return ptx
    ptx = _OLD_VERSION.sub(b".version 7.1", _TARGET.sub(b".target sm_80", ptx, 1), 1)
    return ptx.replace(_PREFIX, b"")
