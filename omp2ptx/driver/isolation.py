"""Runs a step in a child process, because an error in LLVM ends the process that it is in."""

from __future__ import annotations

import ctypes
import os
import pickle
import select
import signal
import sys
import tempfile
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import BinaryIO, NoReturn, TypeVar, cast

from omp2ptx.driver.errors import VerbatimError, describe, internal_error, report

Result = TypeVar("Result")
_SET_PARENT_DEATH_SIGNAL = 1  # PR_SET_PDEATHSIG


@dataclass
class _Child:
    process: int
    pipe: int  # whose other end closes when it ends
    answer: BinaryIO
    errors: BinaryIO
    status: int | None = None


def isolated(doing: str, step: Callable[[], Result]) -> Result:
    """The result of `step`, which must pickle. `doing` completes "failed while ..."."""
    return side_by_side(doing, [step])[0]


def side_by_side(doing: str, steps: Sequence[Callable[[], Result]]) -> list[Result]:
    """As `isolated`, with a process for each step."""
    return list(as_they_end(doing, steps))


def as_they_end(doing: str, steps: Sequence[Callable[[], Result]]) -> Generator[Result, None, None]:
    """The same results, each once it and those before it are there. Steps start in their order, a
    core each, so that later ones do not slow the first."""
    with ExitStack() as stack:
        children: list[_Child] = []
        stack.callback(_end, children)
        cores = len(os.sched_getaffinity(0))
        for awaited in range(len(steps)):
            while True:
                running = [child for child in children if child.status is None]
                if len(running) < cores and len(children) < len(steps):
                    files = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(2)]
                    _start(steps[len(children)], files, children)
                elif children[awaited].status is None:
                    _await_any(running)
                else:
                    break
            yield cast(Result, _result(doing, children[awaited]))


def ending(status: int) -> str | None:
    """How a process ended, in words."""
    return signal.strsignal(-status) if status < 0 else f"exit status {status}"


def die_with(parent: int) -> None:
    """A parent that is itself a step is killed outright, and cannot stop its own."""
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(1)


def _start(step: Callable[[], object], files: Sequence[BinaryIO], children: list[_Child]) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    parent, (answer, errors), (watched, held) = os.getpid(), files, os.pipe()
    # An interrupt must wait until the child is listed, or that would outlive the build.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        if (process := os.fork()) == 0:
            _serve(step, answer, errors, before, parent)
        children.append(_Child(process, watched, answer, errors))
    finally:
        os.close(held)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _await_any(running: list[_Child]) -> None:
    by_pipe, waiting = {child.pipe: child for child in running}, select.poll()
    for pipe in by_pipe:
        waiting.register(pipe, select.POLLHUP)
    for pipe, _ in waiting.poll():
        child = by_pipe[pipe]
        child.status = os.waitstatus_to_exitcode(os.waitpid(child.process, 0)[1])


def _result(doing: str, child: _Child) -> object:
    status, answer, errors = child.status, child.answer, child.errors
    assert status is not None
    answer.seek(0)
    errors.seek(0)
    data, printed = answer.read(), errors.read().decode(errors="replace").strip()
    if status != 0 or not data:
        reason = " ".join(printed.split())[:500] or ending(status)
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
        die_with(parent)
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


def _end(children: list[_Child]) -> None:
    for child in children:
        os.close(child.pipe)
        if child.status is None:
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(child.process, signal.SIGKILL)
                os.waitpid(child.process, 0)
