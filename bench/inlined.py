"""Checks the callees that `ebm match` calls inlined against the DWARF of the target, which ebm is not shown."""

import argparse
import re
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from compare import ROOT
from scale import rows, source_name

from corpus.system import run

ENTRY = re.compile(r"^0x\w+: +DW_TAG_(subprogram|inlined_subroutine)\n((?: +.*\n)*)", re.MULTILINE)
NAME = re.compile(r'DW_AT_(?:name|abstract_origin)\t\((?:0x\w+ )?"(.*)"\)')


def read_inlined(path: Path) -> dict[str, set[str]]:
    """By function, all those that it holds inlined, however deep."""
    found, outer = defaultdict(set), ""
    for tag, attributes in ENTRY.findall(run(["llvm-dwarfdump", "--debug-info", path])):
        name = NAME.search(attributes)
        if name and tag == "subprogram":
            outer = name[1]
        elif name:
            found[outer].add(name[1])
    return found


def measure(ebm: str, reference: Path, target: Path) -> tuple[int, int, int]:
    """The callees listed, those of them that are right, and those that only the target holds inlined."""
    truth, already = read_inlined(target), read_inlined(reference)
    with TemporaryDirectory() as folder:
        run(["llvm-strip", "--strip-all", target, "-o", stripped := Path(folder, "target")])
        named = {source_name(row["name"]): row["inlined"] for row in rows(ebm, "match", reference, stripped)}
    listed = [source_name(callee) in truth[name] for name, callees in named.items() for callee in callees]
    return len(listed), sum(listed), sum(len(truth[name] - already[name]) for name in named)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="a build of C code, with DWARF")
    parser.add_argument("target", type=Path, help="another, with DWARF")
    parser.add_argument("--ebm", default=str(ROOT / "build/ebm"))
    arguments = parser.parse_args()
    listed, right, inlined = measure(arguments.ebm, arguments.reference, arguments.target)
    print(f"{listed} listed, precision {right / max(listed, 1):.3f}, recall {right / max(inlined, 1):.3f}")


if __name__ == "__main__":
    main()
