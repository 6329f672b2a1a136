"""Writes a wheel. The program, the library and the starter lie inside the Python package, as under any prefix."""

import base64
import hashlib
import platform
import stat
import zipfile
from pathlib import Path

from corpus.system import CorpusError
from package.tree import ROOT, SUMMARY, Tree, python_files

# PyPI's usual limit is 100 MiB, and this stays within either reading of that.
SIZE_LIMIT = 100_000_000


def metadata(version: str, licences: list[str]) -> str:
    lines = [
        "Metadata-Version: 2.4",
        "Name: ebm",
        f"Version: {version}",
        f"Summary: {SUMMARY}",
        "License: MIT. What it bundles keeps its own licences, which include the LGPL.",
        *(f"License-File: {name}" for name in licences),
        "Requires-Python: >=3.11",
        "Provides-Extra: numpy",
        'Requires-Dist: numpy; extra == "numpy"',
    ]
    return "".join(f"{line}\n" for line in lines)


def files_under(folder: Path) -> dict[str, Path]:
    return {str(path.relative_to(folder)): path for path in sorted(folder.rglob("*")) if path.is_file()}


def members(tree: Tree, tag: str) -> dict[str, bytes]:
    """A wheel has no links, so the library goes in once, under its soname."""
    own = [tree.program, tree.library, *sorted(tree.library.parent.glob("ebm/*")), tree.prefix / "share/ebm/starter.db"]
    files = python_files() | {"_ebm_command.py": ROOT / "python/_ebm_command.py"}
    files |= {f"ebm/{path.relative_to(tree.prefix)}": path for path in own}
    for name, path in files_under(tree.prefix / "share").items():
        if not name.startswith(("ebm/", "doc/")):
            files[f"ebm-{tree.version}.data/data/share/{name}"] = path
    info = f"ebm-{tree.version}.dist-info"
    licences = {name: path for name, path in files_under(tree.documents).items() if not name.startswith("examples/")}
    files |= {f"{info}/licenses/{name}": path for name, path in licences.items()}
    texts = {
        f"{info}/METADATA": metadata(tree.version, list(licences)),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: ebm\nRoot-Is-Purelib: false\nTag: {tag}\n",
        f"{info}/entry_points.txt": "[console_scripts]\nebm = _ebm_command:main\n",
    }
    contents = {name: path.read_bytes() for name, path in files.items()}
    contents |= {name: text.encode() for name, text in texts.items()}
    record = "".join(f"{name},sha256={digest(data)},{len(data)}\n" for name, data in contents.items())
    return contents | {f"{info}/RECORD": f"{record}{info}/RECORD,,\n".encode()}


def digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()


def write_wheel(tree: Tree, folder: Path, level: int | None = None) -> Path:
    """One that does not bring its libraries is for this machine alone, and may have any size."""
    system = f"manylinux_{tree.glibc.replace('.', '_')}" if tree.glibc else "linux"
    tag = f"py3-none-{system}_{platform.machine()}"
    path = folder / f"ebm-{tree.version}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in members(tree, tag).items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFREG | (0o755 if name == "ebm/bin/ebm" else 0o644)) << 16
            wheel.writestr(member, data, zipfile.ZIP_DEFLATED, level)
    if tree.glibc and (size := path.stat().st_size) > SIZE_LIMIT:
        raise CorpusError(f"the wheel would take {size:,} bytes, and the limit is {SIZE_LIMIT:,}; shrink the starter")
    return path
