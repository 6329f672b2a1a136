"""Builds the paper's test libraries into programs for `ebm eval`. They never share a folder with training data.

Objects are kept one by one, so a stopped run loses one file's work, and a larger share of OpenSSL adds to a smaller.
"""

import json
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from corpus.compiled import fetch
from corpus.compiler import compile_object
from corpus.debian import Apt
from corpus.layout import Layout
from corpus.programs import link_objects, program_name
from corpus.recipes import RECIPES, Unit
from corpus.runner import Step
from corpus.settings import PAPER, Setting
from corpus.system import scratch_beside, stable_hash, write_text


def configure(layout: Layout, library: str, setting: Setting) -> str:
    output = layout.units(library, setting.cpu)
    if output.parent.exists():
        shutil.rmtree(output.parent)
    output.parent.mkdir()
    units = RECIPES[library](output.parent, setting)
    write_text(output, json.dumps(units))
    return f"{len(units)} files"


def compile_unit(layout: Layout, library: str, setting: Setting, unit: Unit) -> Path:
    output = layout.objects(library, setting.name) / f"{unit.name}.o"
    if not output.exists():
        folder = layout.units(library, setting.cpu).parent
        kept_ir = layout.objects(library, replace(setting, obfuscation="").name) / f"{unit.name}.ll"
        with scratch_beside(output) as scratch:
            compile_object(scratch / output.name, setting, ["-fPIE", *unit.flags], unit.source, folder, kept_ir)
            (scratch / output.name).replace(output)
    return output


def build_program(layout: Layout, library: str, setting: Setting, percent: int) -> str:
    units = [Unit(*fields) for fields in json.loads(layout.units(library, setting.cpu).read_text())]
    chosen = [unit for unit in units if stable_hash(library, unit.name) % 100 < percent]
    objects = [compile_unit(layout, library, setting, unit) for unit in chosen]
    return link_objects(layout.program(program_name(library, setting)), objects, layout.root, setting)


def settle_share(layout: Layout, library: str, percent: int) -> None:
    """Removes the programs made from another share of the library's files."""
    record = layout.share(library)
    if not record.exists() or record.read_text() != f"{percent}\n":
        for setting in PAPER:
            layout.program(program_name(library, setting)).unlink(missing_ok=True)
        write_text(record, f"{percent}\n")


def library_steps(layout: Layout, apt: Apt, library: str, percent: int) -> Iterator[Step]:
    settle_share(layout, library, percent)
    source = layout.source(library)
    yield Step(source, partial(fetch, layout, apt, library))
    configured = set()
    for setting in PAPER:
        units = layout.units(library, setting.cpu)
        if units not in configured:
            configured.add(units)
            yield Step(units, partial(configure, layout, library, setting), (source,))
        action = partial(build_program, layout, library, setting, percent)
        yield Step(layout.program(program_name(library, setting)), action, (units,))


def plan_test_libraries(layout: Layout, libraries: list[str], openssl_percent: int) -> Iterator[Step]:
    apt = Apt(layout.apt)
    for library in libraries:
        yield from library_steps(layout, apt, library, openssl_percent if library == "openssl" else 100)
