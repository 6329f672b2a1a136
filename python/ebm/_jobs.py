"""The jobs on binaries. Each makes the library calls that its command makes."""

import os
from collections.abc import Callable, Iterable
from ctypes import byref, c_char_p, c_size_t, c_void_p, create_string_buffer, memmove
from itertools import count
from typing import TYPE_CHECKING, Literal, TypeAlias, Unpack

from ebm._call import Call, Input, PathName, Settings, choice, locate, run, text, unsigned
from ebm._index import Index
from ebm._library import FORMATS, libebm
from ebm.errors import ArgumentError
from ebm.records import Candidates, Change, Component, Function, Match, Variable

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray

Vectors: TypeAlias = "NDArray[numpy.float32]"
LONGEST_DEMANGLED_NAME = 1 << 16


def threshold(min_confidence: float | None) -> float:
    if min_confidence is not None and not 0 <= min_confidence <= 1:
        raise ArgumentError("min_confidence must be from 0 to 1")
    return -1 if min_confidence is None else min_confidence


def open_reference(call: Call, given: Input | Index | None) -> c_void_p:
    source = given.location if isinstance(given, Index) else given
    path, options = (None, None) if source is None else locate(source)
    return call.own(
        libebm.ebm_reference_open, libebm.ebm_reference_close, call.context, path, options and byref(options)
    )


def find_names(
    call: Call, reference: Input | Index | None, target: Input, min_confidence: float | None
) -> tuple[c_void_p, c_void_p]:
    """The results of `match`, or of `name` if there is no reference, and the target."""
    least, program = threshold(min_confidence), call.program(target)
    find = libebm.ebm_name if reference is None else libebm.ebm_match
    return call.own(find, libebm.ebm_results_free, open_reference(call, reference), program, least), program


def naming(
    reference: Input | Index | None, target: Input, min_confidence: float | None, explain: bool
) -> Callable[[Call], list[Match]]:
    def job(call: Call) -> list[Match]:
        with call.output(Match) as (stream, found):
            call.check(libebm.ebm_json_matches, stream, *find_names(call, reference, target, min_confidence), explain)
        return found

    return job


def name(
    target: Input, *, min_confidence: float | None = None, explain: bool = False, **settings: Unpack[Settings]
) -> list[Match]:
    """Names every function that it can, from what the file states, the starter, your own index and the code."""
    return run(naming(None, target, min_confidence, explain), settings)


def match(
    reference: Input | Index,
    target: Input,
    *,
    min_confidence: float | None = None,
    explain: bool = False,
    **settings: Unpack[Settings],
) -> list[Match]:
    """Names the target's functions after those of a binary, a folder, a package or an index."""
    return run(naming(reference, target, min_confidence, explain), settings)


def variables(
    target: Input,
    *,
    reference: Input | Index | None = None,
    min_confidence: float | None = None,
    **settings: Unpack[Settings],
) -> list[Variable]:
    """The variables and tables that `name` gives names to, or `match` if there is a reference."""

    def job(call: Call) -> list[Variable]:
        results, _ = find_names(call, reference, target, min_confidence)
        with call.output(Variable) as (stream, found):
            libebm.ebm_json_variables(stream, results)
        return found

    return run(job, settings)


def export(
    target: Input,
    format: Literal["ghidra", "ida", "binja", "rizin", "csv", "header"],
    *,
    reference: Input | Index | None = None,
    min_confidence: float | None = None,
    **settings: Unpack[Settings],
) -> str:
    """What `name --format` prints, or `match --format` if there is a reference. A header has the prototypes' types."""

    def job(call: Call) -> str:
        number = choice(FORMATS, format, "format")
        with call.stream() as (stream, written):
            call.check(libebm.ebm_export, stream, number, *find_names(call, reference, target, min_confidence))
        return written.decode()

    return run(job, settings)


def search(
    target: Input, *, index: Index | PathName | None = None, top: int = 5, **settings: Unpack[Settings]
) -> list[Candidates]:
    """The best candidates for each function, however unlikely, in an index or else in the starter and your own."""

    def job(call: Call) -> list[Candidates]:
        program, most = call.program(target), unsigned(c_size_t, top, "top")
        results = call.own(libebm.ebm_search, libebm.ebm_results_free, open_reference(call, index), program, most)
        with call.output(Candidates) as (stream, found):
            libebm.ebm_json_candidates(stream, results, program)
        return found

    return run(job, settings)


def functions(target: Input, *, sentences: bool = False, **settings: Unpack[Settings]) -> list[Function]:
    """The functions that ebm recovers, by member and then by address."""

    def job(call: Call) -> list[Function]:
        with call.output(Function) as (stream, found):
            libebm.ebm_json_functions(stream, call.program(target), sentences)
        return found

    return run(job, settings)


def as_array(vectors: c_void_p, row_count: int) -> Vectors:
    import numpy

    rows = numpy.empty((row_count, libebm.ebm_vectors_dimensions(vectors)), numpy.float32)
    for number, row in enumerate(rows):
        memmove(row.ctypes.data, libebm.ebm_vectors_row(vectors, number), row.nbytes)
    return rows


def embed(target: Input, *, alone: bool = False, **settings: Unpack[Settings]) -> Vectors:
    """A NumPy array with a unit vector for each function, in the order of `functions`. `alone` leaves callees out."""

    def job(call: Call) -> Vectors:
        program = call.program(target)
        make = libebm.ebm_embed_program_alone if alone else libebm.ebm_embed_program
        vectors = call.own(make, libebm.ebm_vectors_free, call.context, program)
        return as_array(vectors, libebm.ebm_program_function_count(program))

    return run(job, settings)


def embed_text(sentences: Iterable[str], **settings: Unpack[Settings]) -> Vectors:
    """The same for some sentences."""
    if isinstance(sentences, str):
        raise TypeError("embed_text takes a list of sentences")
    texts = [text(os.fspath(sentence)) for sentence in sentences]

    def job(call: Call) -> Vectors:
        items = (c_char_p * len(texts))(*texts)
        vectors = call.own(libebm.ebm_embed_text, libebm.ebm_vectors_free, call.context, items, len(texts))
        return as_array(vectors, len(texts))

    return run(job, settings)


def diff(
    old: Input, new: Input, *, all: bool = False, brief: bool = False, **settings: Unpack[Settings]
) -> list[Change]:
    """What changed, with the likeliest patches first. `all` adds the same functions, and `brief` omits instructions."""

    def job(call: Call) -> list[Change]:
        builds = call.program(old), call.program(new)
        changes = call.own(libebm.ebm_diff_programs, libebm.ebm_diff_free, call.context, *builds)
        call.check(libebm.ebm_diff_rank, changes)
        with call.output(Change) as (stream, found):
            ranks = count()
            while rating := libebm.ebm_diff_rating(changes, next(ranks)):
                call.check(libebm.ebm_json_rating, stream, *builds, changes, rating, not brief)
        return [each for each in found if all or each.status != "same"]

    return run(job, settings)


def identify(
    target: Input,
    *,
    index: Index | PathName | None = None,
    min_confidence: float | None = None,
    **settings: Unpack[Settings],
) -> list[Component]:
    """The libraries in a binary, a container or a folder, from an index or else from the starter and your own."""

    def job(call: Call) -> list[Component]:
        location = text(index.location if isinstance(index, Index) else index)
        identifier = call.own(libebm.ebm_identifier_open, libebm.ebm_identifier_close, call.context, location)
        (path, options), least = locate(target), threshold(min_confidence)
        with call.output(Component) as (stream, found):
            libebm.ebm_identifier_on_unread(identifier, libebm.ebm_json_unread, stream)
            call.check(
                libebm.ebm_identify_path, identifier, path, byref(options), least, libebm.ebm_json_inventory, stream
            )
        return found

    return run(job, settings)


def demangle(name: str) -> str:
    """The source form of a C++ or Rust name. Any other name comes back as it is."""
    room, mangled = create_string_buffer(LONGEST_DEMANGLED_NAME), text(os.fspath(name))
    return os.fsdecode(libebm.ebm_demangle(room, len(room), mangled))
