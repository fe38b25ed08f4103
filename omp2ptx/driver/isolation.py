"""Runs a step in a child process, because an error in LLVM ends the process that it is in."""

from __future__ import annotations

import ctypes
import os
import pickle
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import BinaryIO, NoReturn, TypeVar, cast

from omp2ptx.driver.errors import VerbatimError, describe, internal_error, report

Result = TypeVar("Result")
_SET_PARENT_DEATH_SIGNAL = 1  # PR_SET_PDEATHSIG


def isolated(doing: str, step: Callable[[], Result]) -> Result:
    """The result of `step`, which must pickle. `doing` completes "failed while ..."."""
    return side_by_side(doing, [step])[0]


def side_by_side(doing: str, steps: Sequence[Callable[[], Result]]) -> list[Result]:
    """As `isolated`, with a process for each step."""
    sys.stdout.flush()
    sys.stderr.flush()
    with ExitStack() as stack:
        running: list[int] = []
        stack.callback(_kill, running)
        files, statuses, parent = [], [], os.getpid()

        def await_oldest() -> None:
            statuses.append(os.waitstatus_to_exitcode(os.waitpid(running[0], 0)[1]))
            del running[0]

        for step in steps:
            if len(running) > 2 * len(os.sched_getaffinity(0)):
                await_oldest()
            answer, errors = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
            files.append((answer, errors))
            # An interrupt must wait until the child is listed, or that would outlive the build.
            before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            try:
                if (child := os.fork()) == 0:
                    _serve(step, answer, errors, before, parent)
                running.append(child)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, before)
        while running:
            await_oldest()
        endings = zip(statuses, files, strict=True)
        return [cast(Result, _result(doing, status, *own)) for status, own in endings]


def _result(doing: str, status: int, answer: BinaryIO, errors: BinaryIO) -> object:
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
    return result


def _serve(
    step: Callable[[], object], answer: BinaryIO, errors: BinaryIO, mask: Iterable[int], parent: int
) -> NoReturn:
    status = 1
    try:
        _die_with(parent)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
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


def _die_with(parent: int) -> None:
    """A parent that is itself a step is killed outright, and cannot stop its own."""
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(1)


def _kill(children: list[int]) -> None:
    for child in children:
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
