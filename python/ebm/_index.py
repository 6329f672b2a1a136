"""Adding to an index, listing it and looking after it."""

from collections.abc import Callable
from ctypes import byref, c_size_t, c_void_p
from dataclasses import dataclass, field
from typing import Unpack

from ebm import _library as c
from ebm._call import Call, Input, PathName, Result, Settings, locate, run, text
from ebm._library import libebm
from ebm.records import Added, Entry, Library


@dataclass(frozen=True)
class Index:
    """An index at a path or a PostgreSQL URL. Each call opens it anew, so there is nothing to close.

    With no location, `add` adds to your own index, and what only reads takes that and the starter as one.
    """

    location: PathName | None = field(default=None, repr=False)  # a URL may hold a password

    def add(
        self,
        binary: Input,
        *,
        library: str | None = None,
        version: str | None = None,
        cpe: str | None = None,
        purl: str | None = None,
        **settings: Unpack[Settings],
    ) -> Added:
        """Adds a binary, or all those in a folder or a package. It makes the index if need be."""

        def job(call: Call) -> Added:
            path, described = locate(binary)
            options = c.ebm_add_options(text(library), text(version), described, text(cpe), text(purl))
            counts = c.ebm_add_counts()
            call.check(libebm.ebm_index_add, self._open(call, create=True), path, byref(options), byref(counts))
            return Added(**{name: getattr(counts, name) for name, _ in counts._fields_})

        return run(job, settings)

    def entries(self, **settings: Unpack[Settings]) -> list[Entry]:
        """The indexed files, earliest first."""
        return run(self._listing(Entry, libebm.ebm_index_list, libebm.ebm_json_index_entry), settings)

    def libraries(self, **settings: Unpack[Settings]) -> list[Library]:
        """Each version of each library."""
        return run(self._listing(Library, libebm.ebm_index_list_libraries, libebm.ebm_json_index_library), settings)

    def remove(
        self,
        library: str | None = None,
        *,
        version: str | None = None,
        file: PathName | None = None,
        **settings: Unpack[Settings],
    ) -> int:
        """Removes the entries that have all the given labels, and counts them. A version of "" means none."""
        return run(self._change(libebm.ebm_index_remove, library, version, file), settings)

    def relabel(
        self,
        library: str | None = None,
        *,
        version: str | None = None,
        file: PathName | None = None,
        new_library: str | None = None,
        new_version: str | None = None,
        **settings: Unpack[Settings],
    ) -> int:
        """Gives new labels to the entries that `remove` would take, and counts them."""
        return run(self._change(libebm.ebm_index_relabel, library, version, file, new_library, new_version), settings)

    def _open(self, call: Call, create: bool) -> c_void_p:
        return call.own(libebm.ebm_index_open, libebm.ebm_index_close, call.context, text(self.location), create)

    def _listing(self, kind: type[Result], visit: Callable[..., int], write: object) -> Callable[[Call], list[Result]]:
        def job(call: Call) -> list[Result]:
            with call.output(kind) as (stream, found):
                call.check(visit, self._open(call, create=False), write, stream)
            return found

        return job

    def _change(self, change: Callable[..., int], *labels: PathName | None) -> Callable[[Call], int]:
        """The first three labels choose the entries."""

        def job(call: Call) -> int:
            count, texts = c_size_t(), [text(label) for label in labels]
            # With no location, this is what opens the user's own index without the starter.
            opened = self._open(call, create=self.location is None)
            call.check(change, byref(count), opened, byref(c.ebm_selection(*texts[:3])), *texts[3:])
            return count.value

        return job
