"""Holds the Python package's declarations to the C headers, and its records to the library's JSON writers."""

import ctypes
import dataclasses
import re
import sys
from pathlib import Path
from typing import get_args

import ebm
from ebm import _library
from harness import ROOT, tool

HEADERS = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in ROOT.glob("include/*.h")), flags=re.DOTALL)
RECORDS = [kind for kind in vars(ebm.records).values() if dataclasses.is_dataclass(kind)]
# The lines of `train`, `eval`, `selftest`, `embed` and `db check` have no records.
UNBOUND_FILES, UNBOUND_KEYS = {"figures.c"}, {"vector", "fault"}


def letter(declaration):
    if re.fullmatch(r"const char \*\w*", declaration):
        return "s"
    if "*" in declaration:
        return "p"
    letters = {"void": "v", "size_t": "z", "float": "f", "bool": "b", "ebm_status": "i", "ebm_export_format": "i"}
    return letters[declaration.split()[0]]


def test_the_package_is_the_installed_one():
    assert Path(ebm.__file__).is_relative_to(sys.prefix)
    assert f"project(ebm VERSION {ebm.__version__} " in (ROOT / "CMakeLists.txt").read_text()


def test_each_function_that_is_called_has_the_signature_of_its_header():
    found = {}
    for name in _library.SIGNATURES:
        ((result, parameters),) = re.findall(rf"EBM_API ([^(;]*?)\b{name}\((.*?)\);", HEADERS, re.DOTALL)
        plain = re.sub(r"\(\*(\w+)\)\([^)]*\)", r"*\1", parameters).split(",")
        found[name] = f"{letter(result.strip())} {''.join(letter(each.strip()) for each in plain if each != 'void')}"
    assert found == _library.SIGNATURES
    used = re.findall(r"libebm\.(ebm_\w+)\(", "".join(map(Path.read_text, Path(ebm.__file__).parent.glob("*.py"))))
    assert set(used) <= set(found)


def test_structures_and_enums_are_those_of_the_headers(tmp_path):
    facts = {f"EBM_DEVICE_{name.upper()}": value for value, name in enumerate(_library.DEVICES)}
    facts |= {f"EBM_PRECISION_{(name or 'of_model').upper()}": value for value, name in enumerate(_library.PRECISIONS)}
    facts |= {f"EBM_EXPORT_{name.upper()}": value for value, name in enumerate(_library.FORMATS)}
    for name, kind in vars(_library).items():
        if name.startswith("ebm_"):
            facts[f"sizeof({name})"] = ctypes.sizeof(kind)
            facts |= {f"offsetof({name}, {field})": getattr(kind, field).offset for field, _ in kind._fields_}
    assert len(facts) > 30
    source = "".join(f'_Static_assert({fact} == {value}, "{fact}");\n' for fact, value in facts.items())
    tool("cc", "-fsyntax-only", "-include", ROOT / "include/ebm.h", "-x", "c", "-", input=source, cwd=tmp_path)
    (statuses,) = re.findall(r"enum \{([^}]*)\} ebm_status;", HEADERS)
    assert re.findall(r"EBM_\w+", statuses) == list(_library.FAILURES)


def test_every_key_that_the_library_can_write_is_a_field_of_some_record():
    """test_jobs.py checks each record against real lines. This finds the keys that those lines happen to lack."""
    writers = "".join(path.read_text() for path in ROOT.glob("src/export/json/*.c") if path.name not in UNBOUND_FILES)
    shapes = " ".join(re.findall(r'"((?:[^"\\\n]|\\.)*)"', re.sub(r"'.'|/\*.*?\*/", "", writers, flags=re.DOTALL)))
    keys = set(re.findall(r"(?<![%\w])(\w+)[:?][%\[{n]", shapes)) | set(
        re.findall(r'put_\w+\(&?[\w>-]+, "(\w+)",', writers)
    )
    assert {"unread", "slice", "old_address", "alternatives", "runner_up"} <= keys
    assert keys - UNBOUND_KEYS - {field.name for kind in RECORDS for field in dataclasses.fields(kind)} == set()


def test_the_words_of_a_field_are_the_librarys():
    for record, field, spell in [
        (ebm.records.Change, "status", "ebm_change_name"),
        (ebm.records.Finding, "file_verdict", "ebm_verdict_name"),
        (ebm.records.Finding, "presence", "ebm_presence_name"),
        (ebm.records.Component, "version_fit", "ebm_fit_name"),
    ]:
        word = _library.declare(_library.libebm, {spell: "s i"})
        words = {getattr(word, spell)(value) for value in range(32)} - {None}
        assert {each.encode() for each in get_args(record.__annotations__[field])} == words
