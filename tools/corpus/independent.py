"""Fetches or compiles the builds of families. Each is one file with symbols, and has a list of their true names."""

import shutil
import sys
import zipfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from corpus.catalog import Project
from corpus.compiled import compile_file, member_name, select_files
from corpus.conda import unpack_conda
from corpus.debian import Apt, Repository
from corpus.families import Build
from corpus.layout import Layout
from corpus.names import read_functions, true_names
from corpus.reserved import vendored_library
from corpus.runner import Step
from corpus.settings import Setting
from corpus.system import CorpusError, run, scratch_beside, stable_hash, write_lines

# A program uses some of a library, and the linker drops the rest.
ROOT_PERCENT = 35
FEWEST_FUNCTIONS = 30
PATTERNS = {"linux": "lib{}*.so*", "osx": "lib{}*.dylib", "win": "*{}*static.lib"}
VARIANTS = {
    "pruned": ("-ffunction-sections", "-fdata-sections"),
    "lto": ("-flto",),
    "cortexm": ("-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16", "-ffunction-sections", "-fdata-sections", "-fno-pic"),
}
EMULATIONS = {"x86_64": "elf_x86_64", "arm64": "aarch64linux", "arm": "armelf", "thumb": "armelf"}
LENIENT = ("--gc-sections", "--unresolved-symbols=ignore-all", "--allow-multiple-definition", "--entry=0")


@cache
def apt_of(layout: Layout, release: str, architecture: str) -> Apt:
    folder = layout.apt.with_name(f"apt-{release}-{architecture}")
    return Apt(folder, [architecture], Repository(release, kinds=("deb",)))


def unpack(tree: Path, layout: Layout, build: Build) -> None:
    if build.kind == "debian":
        package = apt_of(layout, build.version, build.platform).download_binary(build.name, build.platform, tree.parent)
        run(["dpkg-deb", "--extract", package, tree])
    elif build.kind == "conda":
        unpack_conda(tree, f"{build.name}=={build.version}", layout.root / "conda", build.platform)
    else:
        options = ["--no-deps", "--only-binary=:all:", "--python-version=3.11", f"--platform={build.platform}"]
        run([sys.executable, "-m", "pip", "download", *options, f"{build.name}=={build.version}"], tree.parent)
        with zipfile.ZipFile(next(tree.parent.glob("*.whl"))) as wheel:
            wheel.extractall(tree)


def pick_file(tree: Path, build: Build) -> Path:
    """All of the family's `files` as one archive, or else the largest library with its stem."""
    usual = {"debian": "lib{}*.a", "pypi": "*.so"}.get(build.kind, PATTERNS[build.system]).format(build.stem)
    patterns = build.files or (usual, f"bin/{build.stem}")
    found = [path for pattern in patterns for path in sorted(tree.rglob(pattern)) if not path.is_symlink()]
    if not found:
        raise CorpusError(f"it holds none of {' '.join(patterns)}")
    if not build.files or len(found) == 1:
        return max(found, key=lambda path: path.stat().st_size)
    run(["llvm-ar", "qcLDS", tree.parent / "joined.a", *found])
    return tree.parent / "joined.a"


def choose_roots(build: Build, path: Path) -> list[str]:
    listing = run(["llvm-nm", "--no-llvm-bc", "--defined-only", "--extern-only", "--portability", path])
    names = {words[0] for words in map(str.split, listing.splitlines()) if words[1:2] == ["T"]}
    return sorted(name for name in names if stable_hash(build.setting, name) % 100 < ROOT_PERCENT)


def link(output: Path, build: Build, archive: Path) -> None:
    roots = output.with_name("roots")
    if build.system == "win":
        write_lines(roots, (f"/include:{name}\n" for name in choose_roots(build, archive)))
        options = ["/dll", "/noentry", "/nodefaultlib", "/force", "/opt:ref,icf", "/debug:symtab"]
        run(["lld-link", *options, f"@{roots}", archive, f"/out:{output}"])
    else:
        write_lines(roots, (f"--undefined={name}\n" for name in choose_roots(build, archive)))
        options = ["-shared", "--exclude-libs=ALL", "--eh-frame-hdr", "-znotext", "--noinhibit-exec"]
        options += ["-m", EMULATIONS[build.cpu]]
        run(["ld.lld", *LENIENT, *options, "--no-dependent-libraries", f"@{roots}", archive, "-o", output])


def compile_program(output: Path, layout: Layout, project: Project, build: Build) -> None:
    """C++ gets libc++ from Clang and libstdc++ from GCC."""
    setting, objects = Setting.parse(build.name), []
    # A hidden symbol must be defined, and a selection lacks some files.
    flags = [
        "-fPIC",
        "-Dvisibility(kind)=",
        *VARIANTS[build.version],
        *["-stdlib=libc++"] * (setting.compiler == "clang"),
    ]
    for source in layout.selection(project.name).read_text().splitlines():
        if not compile_file(layout, project, setting, source, member := output.with_name(member_name(source)), flags):
            objects.append(member)
    roots = output.with_name("roots")
    write_lines(roots, (f"--undefined={name}\n" for name in choose_roots(build, layout.first_archive(project.name))))
    write_lines(output.with_name("exports"), ["{ local: *; };\n"])
    options = [f"-Wl,{option}" for option in (*LENIENT, f"@{roots}", "--version-script=exports")]
    options += ["-static", "-nostartfiles", "-Wl,--no-warn-mismatch"] if build.version == "cortexm" else ["-shared"]
    options += ["-fuse-ld=lld"] * (setting.compiler == "clang")
    run([*setting.command, *flags, "-w", *options, *objects, "-lm", "-o", output], output.parent)


def keep(output: Path, made: Path) -> str:
    """Reserved code is left off the list, and so takes no part in training or fitting."""
    names = true_names(read_functions(made))
    reserved = [symbol for symbol, aliases in names.items() if vendored_library([symbol, *aliases])]
    if len(names) - len(reserved) < FEWEST_FUNCTIONS:
        raise CorpusError("it is stripped")
    rows = ("\t".join([symbol, *sorted(names[symbol])]) + "\n" for symbol in sorted(names.keys() - reserved))
    write_lines(output.with_suffix(".names"), rows)
    if reserved:
        write_lines(output.with_suffix(".reserved"), (f"{symbol}\n" for symbol in reserved))
    made.replace(output)
    return f"{len(names)} symbols, {len(reserved)} reserved"


def make_build(layout: Layout, build: Build, project: Project | None) -> str:
    output = layout.build(build)
    with scratch_beside(output) as scratch:
        made = scratch / f"made{output.suffix}"
        if project:
            compile_program(made, layout, project, build)
            return keep(output, made)
        unpack(scratch / "tree", layout, build)
        picked = pick_file(scratch / "tree", build)
        if build.is_linked:
            link(made, build, picked)
        else:
            shutil.copyfile(picked, made)
        return keep(output, made)


def family_steps(layout: Layout, apt: Apt, builds: list[Build], projects: list[Project]) -> Iterator[Step]:
    """A build that we compile is of the project that has its family's name."""
    by_name = {project.name: project for project in projects}
    for build in builds:
        project, selection = by_name[build.family] if build.kind == "compiled" else None, layout.selection(build.family)
        if project:
            yield Step(selection, partial(select_files, layout, apt, project))
        yield Step(layout.build(build), partial(make_build, layout, build, project), (selection,) * bool(project))
