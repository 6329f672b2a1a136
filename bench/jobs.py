"""Times the jobs that users wait for, each beside a yardstick on the same files, and again at about ten times the size.

The files are Debian's builds, the machine's own shared libraries, and some that are generated. The first run fetches
them. The large ones take some minutes.
"""

import argparse
import json
import shutil
import statistics
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import updates
from compare import ROOT, measure

from corpus.debian import Apt, Repository
from corpus.system import run, scratch_beside, stable_hash, write_text

CACHE = updates.FOLDER.with_name("jobs")
LONG_SECONDS = 15
Words = list[str | Path]


class Job(NamedTuple):
    files: str
    words: Words  # after `ebm`
    yardstick: Words  # `ebm` stands for the program


@cache
def debian(package: str, pattern: str, architecture: str = "amd64", release: str = "bookworm") -> Path:
    """The largest file of a package that fits a pattern."""
    kept = CACHE / f"{package}-{release}-{architecture}"
    if not kept.exists():
        apt = Apt(CACHE / f"apt-{release}-{architecture}", [architecture], Repository(release, kinds=("deb",)))
        with scratch_beside(kept) as scratch:
            run(["dpkg-deb", "--extract", apt.download_binary(package, architecture, scratch), scratch / "tree"])
            max(scratch.rglob(pattern), key=lambda path: path.lstat().st_size).replace(kept)
    return kept


def large_program(scale: int) -> Path:
    return debian("chromium-headless-shell", "chromium-*") if scale > 1 else debian("libz3-4", "libz3.so*")


def compiled(name: str, language: str, source: str) -> Path:
    if not (output := CACHE / f"{name}.so").exists():
        write_text(output.with_suffix(".txt"), source)
        run(["cc", "-O1", "-shared", "-fPIC", "-x", language, output.with_suffix(".txt"), "-o", output])
    return output


def name_static(scale: int) -> Job:
    package, file = ("qemu-user-static", "qemu-aarch64-static") if scale > 1 else ("e2fsck-static", "e2fsck.static")
    target = debian(package, file, "armhf")
    return Job(f"{file}, ARM", ["name", target], ["arm-linux-gnueabihf-objdump", "-d", target])


def match_two(scale: int) -> Job:
    if scale > 1:
        pair = large_program(1), debian("libz3-4", "libz3.so*", release="trixie")
    else:
        pair = debian("libcairo2-dev", "libcairo.a"), debian("libcairo2", "libcairo.so*", release="trixie")
    return Job(f"{pair[1].name.partition('-')[0]}, two releases", ["match", *pair], ["objdump", "-d", *pair])


def name_unknown(scale: int) -> Job:
    target = large_program(scale)
    return Job(target.name.partition("-")[0], ["name", target], ["objdump", "-d", target])


def diff_itself(scale: int) -> Job:
    target = large_program(scale)
    return Job(
        f"{target.name.partition('-')[0]} with itself", ["diff", target, target], ["objdump", "-d", target, target]
    )


def identify_folder(scale: int) -> Job:
    if not (folder := CACHE / f"libraries-{scale}").exists():
        found = [path for path in Path("/usr/lib").rglob("*.so*") if path.is_file() and not path.is_symlink()]
        small = [path for path in found if 20_000 <= path.stat().st_size <= 400_000 and "gconv" not in path.parts]
        native = [path for path in small if path.read_bytes()[:20:18] == b"\x7f\x3e"]
        with scratch_beside(folder) as scratch:
            (scratch / "files").mkdir()
            for number, path in enumerate(sorted(native, key=lambda path: stable_hash(path.name))[: 60 * scale]):
                shutil.copyfile(path, scratch / f"files/{number}-{path.name}")
            (scratch / "files").replace(folder)
    files = sorted(folder.iterdir())
    return Job(f"{len(files)} small libraries", ["identify", folder], ["objdump", "-d", *files])


def show_export(scale: int) -> Job:
    target = debian("libllvm19", "libLLVM.so*", release="trixie") if scale > 1 else large_program(1)
    function = "LLVMBuildAdd" if scale > 1 else "Z3_mk_add"
    return Job(f"{function} of {target.name.partition('-')[0]}", ["show", target, function], ["objdump", "-d", target])


def scan_pair(title: str, vulnerable: Path, fixed: Path) -> Job:
    return Job(title, ["scan", "--vulnerable", vulnerable, "--fixed", fixed, fixed], ["ebm", "diff", vulnerable, fixed])


def scan_update(name: str) -> Job:
    pair = next(each for each in updates.load_updates() if each.name == name).builds[:2]
    if not all(build.path.exists() for build in pair):
        updates.fetch(pair[0].release, pair[0].cpu, list(pair))
    return scan_pair(f"the update of {name.partition('-')[2]}", pair[0].path, pair[1].path)


def match_twins(scale: int) -> Job:
    def twins(count: int) -> Words:
        body = ".type f{0},@function\nf{0}: lea 1(%rdi),%eax\nret\n.size f{0},.-f{0}\n"
        made = compiled(f"twins-{count}", "assembler", "".join(map(body.format, range(count))))
        return [made, made]

    count = 60_000 * scale
    return Job(f"{count:,} equal functions, beside 2,000", ["match", *twins(count)], ["ebm", "match", *twins(2000)])


def scan_long(scale: int) -> Job:
    def build(name: str, check: str) -> Path:
        steps = [f"if (v[{i % 97}] > {i}) x = x * {2 * i + 3} + step(v + {i % 13}, x);" for i in range(1280 * scale)]
        steps.insert(len(steps) // 2, check)
        source = "int step(int *, int);\nint work(int *v, int x) {\n" + "\n".join(steps) + "\nreturn x; }\n"
        return compiled(f"{name}-{scale}", "c", source)

    pair = build("vulnerable", ""), build("fixed", "if (x > 4096 || v[3] < 0) return -1;")
    (size,) = {
        row["size"]
        for row in map(json.loads, run([EBM, "functions", "--json", pair[0]]).splitlines())
        if row["name"] == "work"
    }
    return scan_pair(f"one function of {size // 1000} KB", *pair)


EBM = str(ROOT / "build/ebm")
JOBS: tuple[Callable[[int], Job], ...] = (
    name_static,
    match_two,
    name_unknown,
    diff_itself,
    identify_folder,
    show_export,
    lambda scale: scan_update("bookworm-pcre2" if scale > 1 else "bookworm-expat"),
    match_twins,
    scan_long,
)


def in_python(python: str, words: Words) -> list[str]:
    """The same job as one call of the package. Its options become keywords."""
    name, *rest = map(str, words)
    options = {key[2:]: value for key, value in pairwise(rest) if key.startswith("--")}
    return [python, "-c", f"import ebm; ebm.{name}(*{rest[2 * len(options) :]}, **{options})"]


def time_job(job: Job, arguments: argparse.Namespace) -> str:
    ours = [arguments.ebm, *map(str, job.words)]
    commands = [ours, [arguments.ebm if word == "ebm" else str(word) for word in job.yardstick]]
    if arguments.python and job.words[0] != "show":
        commands.append(in_python(arguments.python, job.words))
    # They take turns, so that a busy moment falls on all of them.
    rounds = [list(map(measure, commands))]
    if rounds[0][1].seconds < LONG_SECONDS:
        rounds += [list(map(measure, commands)) for _ in range(arguments.runs - 1)]
    seconds, theirs, *python = (
        statistics.median(cost.seconds for cost in column) for column in zip(*rounds, strict=True)
    )
    cost = rounds[-1][0]
    figures = f"{seconds:9.2f}{cost.processor_seconds:8.2f}{cost.megabytes:9.0f}{seconds / theirs:8.2f}"
    return figures + (f"{python[0] / theirs:8.2f}" if python else " " * 8) + f"  {job.yardstick[0]} {job.yardstick[1]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ebm", default=EBM)
    parser.add_argument("--python", help="one that has ebm's wheel, to time each job through that too")
    parser.add_argument("--runs", type=int, default=3, help=f"of each job that takes under {LONG_SECONDS} seconds")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10], choices=[1, 10])
    parser.add_argument("--only", default="", help="the jobs whose row has this text")
    arguments = parser.parse_args()
    CACHE.mkdir(parents=True, exist_ok=True)
    print(f"{'JOB':<52}{'SECONDS':>9}{'CPU':>8}{'PEAK MB':>9}{'RATIO':>8}{'PYTHON':>8}  TO")
    for job in (make(scale) for make in JOBS for scale in arguments.scales):
        if arguments.only in (title := f"{job.words[0]}, {job.files}"):
            print(f"{title:<52}{time_job(job, arguments)}", flush=True)


if __name__ == "__main__":
    main()
