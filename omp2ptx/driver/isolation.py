"""Runs a step in a child process, because an error in LLVM ends the process that it is in."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import tempfile
from collections.abc import Callable
from typing import BinaryIO, NoReturn, TypeVar, cast

from omp2ptx.driver.errors import VerbatimError, describe, internal_error, report

Result = TypeVar("Result")


def isolated(doing: str, step: Callable[[], Result]) -> Result:
    """The result of `step`, which must pickle. `doing` completes "failed while ..."."""
    sys.stdout.flush()
    sys.stderr.flush()
    with tempfile.TemporaryFile() as answer, tempfile.TemporaryFile() as errors:
        child = os.fork()
        if child == 0:
            _serve(step, answer, errors)
        status = _wait(child)
        answer.seek(0)
        errors.seek(0)
        data, printed = answer.read(), errors.read().decode(errors="replace").strip()
    if status != 0 or not data:
        ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        reason = " ".join(printed.split())[:500] or ending
        raise VerbatimError(internal_error(f"failed while {doing}: {reason}"))
    report(printed)
    failure, result = pickle.loads(data)
    if failure is not None:
        raise VerbatimError(failure)
    return cast(Result, result)


def _serve(step: Callable[[], object], answer: BinaryIO, errors: BinaryIO) -> NoReturn:
    status = 1
    try:
        os.dup2(errors.fileno(), 2)
        try:
            data = pickle.dumps((None, step()))
        except Exception as error:
            data = pickle.dumps((describe(error), None))
        answer.write(data)
        answer.flush()
        sys.stdout.flush()
        status = 0
    finally:
        os._exit(status)  # the parent's clean-up is not the child's to run


def _wait(child: int) -> int:
    try:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except KeyboardInterrupt:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        raise
