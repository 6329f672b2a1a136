"""Runs one job in the library: its arguments, its context and objects, its JSON, its failure and its cancelling."""

import json
import os
import threading
import warnings
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from ctypes import addressof, byref, c_int, c_size_t, c_uint, c_uint64, c_void_p, create_string_buffer, string_at
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, cast

from ebm import _library as c
from ebm._decode import decoder
from ebm._library import libc, libebm
from ebm.errors import ArgumentError, Notice

Result = TypeVar("Result")
PathName: TypeAlias = str | os.PathLike[str]
Contents: TypeAlias = bytes | bytearray | memoryview


@dataclass(frozen=True)
class Binary:
    """A path or a file's contents, with the options that describe it. `name` stands for contents in results."""

    source: PathName | Contents = field(repr=False)
    _: KW_ONLY
    name: str = "bytes"
    arch: str | None = None
    base: int | None = None
    member: str | None = None
    functions: PathName | None = None
    debug_file: PathName | None = None


Input: TypeAlias = PathName | Contents | Binary


class Settings(TypedDict, total=False):
    """The keywords that every job takes."""

    threads: int
    model: PathName | None
    precision: Literal["f32", "int8"] | None
    device: Literal["cpu", "cuda"]
    progress: Callable[[str, int, int], object] | None


def text(value: PathName | None) -> bytes | None:
    encoded = None if value is None else os.fsencode(value)
    if encoded and 0 in encoded:
        raise ArgumentError("a path or a name holds a zero byte")
    return encoded


def unsigned(kind: Any, value: int, what: str) -> int:
    if kind(value).value != value:
        raise ArgumentError(f"{what} is out of range: {value}")
    return value


def choice(choices: tuple[str | None, ...], value: str | None, what: str) -> int:
    if value not in choices:
        raise ArgumentError(f"{what} must be {' or '.join(filter(None, choices))}")
    return choices.index(value)


def locate(given: Input) -> tuple[bytes | None, Any]:
    """The path and the options that the library takes for an input."""
    binary = given if isinstance(given, Binary) else Binary(given)
    options = c.ebm_open_options(
        arch=text(binary.arch),
        has_base=binary.base is not None,
        base=unsigned(c_uint64, binary.base or 0, "base"),
        functions=text(binary.functions),
        debug_file=text(binary.debug_file),
        member=text(binary.member),
    )
    if not isinstance(binary.source, bytes | bytearray | memoryview):
        return text(os.fspath(binary.source)), options
    options.bytes = contents = bytes(binary.source)
    options.size = len(contents)
    return text(binary.name), options


def escaped(message: bytes) -> str:
    room = create_string_buffer(4 * len(message) + 1)
    libebm.ebm_escape(room, len(room), message)
    return room.value.decode()


class Call(ExitStack):
    """Owns all that one job opens. Jobs share nothing, so any number may run at once."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        if unknown := settings.keys() - Settings.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        self.settings = settings
        self.cancel = c_int()
        self.notices: list[bytes] = []
        self.interruption: BaseException | None = None

    def interrupt(self, cause: BaseException) -> None:
        self.interruption = self.interruption or cause
        self.cancel.value = True

    def report_progress(self, _: object, stage: bytes, done: int, total: int) -> None:
        try:
            if (progress := self.settings.get("progress")) and not self.interruption:
                progress(escaped(stage), done, total)
        except BaseException as cause:
            self.interrupt(cause)

    def open_context(self) -> None:
        observer = c.ebm_observer(
            progress=c.PROGRESS(self.report_progress) if self.settings.get("progress") else c.PROGRESS(),
            notice=c.NOTICE(lambda _, message: self.notices.append(message)),
            cancel=addressof(self.cancel),
        )
        options = c.ebm_context_options(
            threads=unsigned(c_uint, self.settings.get("threads", 0), "threads"),
            model=text(self.settings.get("model")),
            observer=observer,
            device=choice(c.DEVICES, self.settings.get("device", "cpu"), "device"),
            precision=choice(c.PRECISIONS, self.settings.get("precision"), "precision"),
        )
        # The callbacks must live as long as the context.
        self.callback(lambda: options)
        self.context = self.own(libebm.ebm_context_new, libebm.ebm_context_free, byref(options))

    def check(self, function: Callable[..., int], *arguments: object) -> None:
        """Calls a function whose last parameter is an error."""
        error = c.ebm_error()
        if status := function(*arguments, byref(error)):
            raise list(c.FAILURES.values())[status](escaped(error.message))

    def own(self, make: Callable[..., int], release: Callable[..., None], *arguments: object) -> c_void_p:
        """The same for one whose first parameter gives an object, which is released when the job ends."""
        made = c_void_p()
        self.check(make, byref(made), *arguments)
        self.callback(release, made)
        return made

    def program(self, given: Input) -> c_void_p:
        path, options = locate(given)
        return self.own(libebm.ebm_program_open, libebm.ebm_program_close, self.context, path, byref(options))

    @contextmanager
    def stream(self) -> Iterator[tuple[int, bytearray]]:
        """Lends a FILE, and an array that has what was written to it afterwards."""
        start, size, written = c_void_p(), c_size_t(), bytearray()
        if not (stream := libc.open_memstream(byref(start), byref(size))):
            raise MemoryError
        self.callback(libc.free, start)
        try:
            yield stream, written
        finally:
            has_failed = libc.ferror(stream) | libc.fclose(stream)
        if has_failed or not start:
            raise MemoryError
        written += string_at(start, size.value)

    @contextmanager
    def output(self, kind: type[Result]) -> Iterator[tuple[int, list[Result]]]:
        """Lends a FILE for JSON lines, and a list that has their records afterwards."""
        found = list[Result]()
        with self.stream() as (stream, written):
            yield stream, found
        found.extend(map(decoder(cast(Hashable, kind)), map(json.loads, written.splitlines())))


def run(job: Callable[[Call], Result], settings: Settings) -> Result:
    """The job gets a thread of its own, since Python handles signals only in its main thread, and never inside C."""
    call, outcome = Call(settings), Future[Result]()

    def work() -> None:
        if not outcome.set_running_or_notify_cancel():
            return
        try:
            with call:
                call.open_context()
                result = job(call)
            outcome.set_result(result)
        except BaseException as failure:
            outcome.set_exception(failure)

    try:
        threading.Thread(target=work, name="ebm", daemon=True).start()
        outcome.exception()
    except BaseException as cause:
        call.interrupt(cause)
        # A second Ctrl-C ends this wait, and the job then cleans up by itself.
        if not outcome.cancel():
            outcome.exception()
    if call.interruption:
        raise call.interruption
    for notice in call.notices:
        warnings.warn(escaped(notice), Notice, stacklevel=3)
    return outcome.result()
