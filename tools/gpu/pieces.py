"""Cuts the experiment's inputs into pieces that are small enough to carry, and joins them again."""

import hashlib
import shutil
import tarfile
from pathlib import Path

# In the format of sha256sum.
SUMS = "SHA256SUMS"


class PackError(Exception):
    """One line for the user."""


def write_piece(folder: Path, name: str, contents: bytes) -> None:
    (folder / name).write_bytes(contents)
    with (folder / SUMS).open("a") as sums:
        sums.write(f"{hashlib.sha256(contents).hexdigest()}  {name}\n")


def cut_archive(folder: Path, name: str, files: dict[str, Path], limit: int, compressed: bool) -> None:
    """Writes NAME-000 and so on, which together are a tar archive with no folders in it."""
    whole = folder / f"{name}.tar"
    with tarfile.open(whole, "w:xz" if compressed else "w", dereference=True) as archive:
        for member, path in files.items():
            archive.add(path, member, recursive=False)
    with whole.open("rb") as stream:
        for number, contents in enumerate(iter(lambda: stream.read(limit), b"")):
            write_piece(folder, f"{name}-{number:03}", contents)
    whole.unlink()


def join(output: Path, folder: Path, name: str) -> None:
    """Leaves `output` absent unless every piece is there and whole."""
    listed = [line.partition("  ")[::2] for line in (folder / SUMS).read_text().splitlines()]
    pieces = [(digest, folder / piece) for digest, piece in listed if piece.startswith(f"{name}-")]
    if not pieces:
        raise PackError(f"{folder}: has no {name}-000; the experiment needs a pack that was made with a model")
    partial = output.with_suffix(".partial")
    with partial.open("wb") as joined:
        for digest, path in pieces:
            contents = path.read_bytes()
            if hashlib.sha256(contents).hexdigest() != digest:
                raise PackError(f"{path}: is damaged or cut short; copy it again")
            joined.write(contents)
    partial.replace(output)


def extract(output: Path, folder: Path, name: str) -> None:
    """The same for an archive, whose files go into the new folder `output`."""
    whole, partial = output.with_suffix(".tar"), output.with_suffix(".unpacking")
    join(whole, folder, name)
    partial.mkdir(exist_ok=True)
    try:
        with tarfile.open(whole) as archive:
            for member in archive:
                contents = archive.extractfile(member) if member.isfile() and "/" not in member.name else None
                if not contents:
                    raise tarfile.TarError
                with (partial / member.name).open("wb") as file:
                    shutil.copyfileobj(contents, file)
    except tarfile.TarError:
        raise PackError(f"{folder}/{name}-000: does not start an archive of plain files") from None
    whole.unlink()
    partial.replace(output)
