"""Holds the sources to the layout that docs/contributing.md describes."""

import re
from collections import defaultdict

from harness import ROOT

# A file may include from its own folder and from those before it.
ORDER = """
    base
    binary/unpack binary/format binary/arch binary/guess binary/names binary/recover binary/ssa binary/describe
    binary/types
    model/kernels model/network model/train
    search/match search/index
    core
    jobs/name jobs/diff jobs/scan jobs/identify jobs/learn jobs/corpus jobs/eval
    export export/json export/csv export/header export/scripts export/elf export/html export/sarif export/cyclonedx
""".split()  # noqa: SIM905
C_ENDINGS = {".c", ".h", ".cu", ".cuh", ".cpp"}


def sources(*folders, endings=C_ENDINGS):
    found = [path for folder in folders for path in sorted((ROOT / folder).rglob("*")) if path.suffix in endings]
    return [path for path in found if "fixtures" not in path.parts]


def includes(path):
    return re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE)


def level(path):
    """Of a path within src."""
    return max(number for number, folder in enumerate(ORDER) if path.startswith(folder + "/"))


def test_includes_follow_the_order():
    upward = [
        (own, header)
        for own in (str(path.relative_to(ROOT / "src")) for path in sources("src"))
        for header in includes(ROOT / "src" / own)
        if header != "ebm.h" and level(header) > level(own)
    ]
    assert upward == []


def test_recovery_keeps_its_state_to_itself():
    private = {f"binary/recover/{name}.h" for name in ("tracer", "state", "discovery")}
    files = sources("src", "cli", "fuzz", "tests", "tools", "bench")
    assert {path.parent for path in files if private & set(includes(path))} == {ROOT / "src/binary/recover"}


def test_only_a_cpus_own_files_ask_for_its_family():
    registry = (ROOT / "src/binary/format/cpus.h").read_text()
    families = dict(re.findall(r"X\((\w+), (\w+)\)", registry))
    assert len(families) >= 9
    strays = [
        (path.name, family)
        for path in sources("src", "cli")
        for family in re.findall(rf"\bCPU_({'|'.join(families)})\b", path.read_text())
        if path.name not in {"cpus.h", f"relocate_{families[family]}.c", f"{families[family]}.c"}
    ]
    assert strays == []


def test_the_program_uses_only_the_public_headers():
    allowed = {path.name for path in sources("cli", "include")}
    assert {header for path in sources("cli", "examples") for header in includes(path)} <= allowed


def test_every_file_opens_with_its_job():
    endings = C_ENDINGS | {".py", ".js", ".css", ".cmake"}
    files = sources(
        "include", "src", "cli", "cmake", "examples", "fuzz", "python", "tests", "tools", "bench", endings=endings
    )
    assert [path for path in files if not re.match(r'(#!.*\n)?(/\* |// |# |""")\S', path.read_text())] == []


def test_a_type_has_its_name_to_itself():
    homes = defaultdict(set)
    for path in sources("include", "src", "cli", "tests", "tools", "bench"):
        for name in re.findall(r"^(?:\}|typedef .*) (\w+);", path.read_text(), re.MULTILINE):
            homes[name].add(path.name)
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
