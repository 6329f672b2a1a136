"""Measures the names that `ebm match` gives to variables, against the symbols that it strips from the target.

A reference is one of Debian's static libraries. A target is conda-forge's build of that library, or a static link of
another C library's build. The rules were chosen on the half called `tuned`. It needs what bench/twins.py needs.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

from compare import ROOT
from twins import find_archive, find_program

from corpus.system import run

HALVES = {
    "tuned": """libsqlite3-dev/sqlite3:libsqlite=3.46/libsqlite3.so libpng-dev/png16:libpng/libpng16.so
        libcurl4-openssl-dev_bullseye/curl:libcurl=8.8/libcurl.so libc-ares-dev/cares:c-ares/libcares.so
        libevent-dev/event:libevent/libevent_core libzstd-dev/zstd:zstd/libzstd.so libssh-dev/ssh:libssh/libssh.so
        libleveldb-dev/leveldb:leveldb/libleveldb.so libc6-dev/c:powerpc-linux-gnu-gcc
        libc6-dev_trixie/c:arm-linux-gnueabihf-gcc musl-dev_bullseye/c:musl-gcc""",
    "held out": """libxml2-dev/xml2:libxml2=2.12/libxml2.so libfreetype-dev/freetype:freetype=2.12/libfreetype.so
        libtiff-dev/tiff:libtiff/libtiff.so libarchive-dev/archive:libarchive/bsdcpio
        libpcre2-dev/pcre2-8:pcre2/libpcre2-8.so libnghttp2-dev/nghttp2:libnghttp2/libnghttp2.so
        libzmq3-dev/zmq:zeromq/libzmq.so libc6-dev_i386/c:mips-linux-gnu-gcc
        libc6-dev_bullseye/c:x86_64-linux-gnu-gcc""",
}


def plain(name: str) -> str:
    """Less a compiler's suffix, a version and leading underscores."""
    return name.partition(".")[0].partition("@")[0].lstrip("_")


def symbols_of(path: Path, kinds: str) -> dict[int, set[str]]:
    found = defaultdict(set)
    for words in map(str.split, run(["llvm-nm", "--defined-only", path]).splitlines()):
        if len(words) == 3 and words[1] in kinds and plain(words[2]) not in {"", "CSWTCH", "func__"}:
            found[int(words[0], 16)].add(plain(words[2]))
    return found


def measure(ebm: str, item: str, functions: bool, verbose: bool) -> Counter[str]:
    """A name at an address where the target has no symbol counts as wrong."""
    library, program = item.split(":")
    reference, target = find_archive(library), find_program(program)
    truth = symbols_of(target, "TtWi" if functions else "BbDdRrVvGgSsu")
    known = {plain(line.split()[-1]) for line in run(["llvm-nm", "--defined-only", reference]).splitlines() if line}
    counts = Counter(wanted=sum(bool(names & known) for names in truth.values()))
    command: list[str | Path] = [ebm, "match", reference, target.with_suffix(".stripped"), "--json"]
    for row in map(json.loads, run(command if functions else [*command, "--variables"]).splitlines()):
        names = truth.get(int(row["address"], 16), set())
        counts["right" if plain(row["name"]) in names else "wrong"] += 1
        if verbose and plain(row["name"]) not in names:
            print(f"  {min(names, default=row['address'])} is named {row['name']}, at {row['confidence']}")
    print(f"{item:<60}{counts['wanted']:6} shared{counts['right']:6} right{counts['wrong']:5} wrong", flush=True)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ebm", default=str(ROOT / "build/ebm"))
    parser.add_argument("--half", choices=HALVES)
    parser.add_argument("--functions", action="store_true", help="measure the functions' names, to compare")
    parser.add_argument("--verbose", action="store_true", help="list the wrong names")
    arguments = parser.parse_args()
    for half in [arguments.half] if arguments.half else HALVES:
        counts = Counter[str]()
        for item in HALVES[half].split():
            counts += measure(arguments.ebm, item, arguments.functions, arguments.verbose)
        given = counts["right"] + counts["wrong"]
        precision, recall = counts["right"] / given, counts["right"] / counts["wanted"]
        print(f"{half}: precision {precision:.3f} of {given}, recall {recall:.3f}")


if __name__ == "__main__":
    main()
