"""Flips single bits in the code of real libraries, and counts the patches that `ebm diff` misses or folds.

Each goes into a function of an update's fixed build that the update left the same, or that is folded. The patched file
is compared with the vulnerable build, where things have moved, and with the fixed one, where nothing has. A patch
counts if llvm-objdump shows another instruction for it. A third of them aim at the instructions that build addresses.
"""

import argparse
import random
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from diff import rows
from updates import CPUS, FOLDER, ROOT

UPDATES = ("bookworm-talloc", "bookworm-librest", "bookworm-pam-mysql")
PER_RUN = 20  # each in a function of its own
BUILDS_ADDRESS = re.compile(r"adrp|%rip|\bpc\b|\(%ebx\)|, 2, |\(2\)")


def disassemble(path: Path, cpu: str) -> dict[int, tuple[int, str]]:
    """The length and text of each instruction but padding. In these files, an address is also an offset."""
    triple = ["--triple=thumbv7"] if cpu == "armhf" else []
    text = subprocess.run(["llvm-objdump", "-d", *triple, path], capture_output=True, check=True, text=True).stdout
    lines = re.findall(r"^ +([0-9a-f]+): ([0-9a-f ]+)\t([^<@\n]+)", text, re.MULTILINE)
    return {
        int(place, 16): (len(code.replace(" ", "")) // 2, " ".join(words.split()))
        for place, code, words in lines
        if "nop" not in words
    }


def choose(code: dict[int, tuple[int, str]], start: int, size: int, chance: random.Random) -> int | None:
    places = [place for place in range(start, start + size) if place in code]
    aimed = [
        place + step
        for place in places
        for step in (0, 4)
        if BUILDS_ADDRESS.search(code[place][1]) and place + step in places
    ]
    return chance.choice(aimed if aimed and chance.random() < 1 / 3 else places) if places else None


def try_patches(ebm: Path, folder: Path, cpu: str, runs: int, chance: random.Random) -> Counter[str]:
    old, new = folder / f"{cpu}-vulnerable", folder / f"{cpu}-fixed"
    code = disassemble(new, cpu)
    update = rows(ebm, "diff", "--brief", "--all", old, new)
    was_at = {row["new_address"]: row["old_address"] for row in update if row["status"] == "same" or row.get("folded")}
    quiet = [row for row in rows(ebm, "functions", new) if was_at.get(row["address"])]
    counts: Counter[str] = Counter()
    for _ in range(runs):
        data, places = bytearray(new.read_bytes()), {}
        for function in chance.sample(quiet, min(PER_RUN, len(quiet))):
            if place := choose(code, int(function["address"], 16), function["size"], chance):
                data[place + chance.randrange(code[place][0])] ^= 1 << chance.randrange(8)
                places[function["address"]] = place
        with tempfile.NamedTemporaryFile() as patched:
            Path(patched.name).write_bytes(data)
            after = disassemble(Path(patched.name), cpu)
            found = {base: rows(ebm, "diff", "--brief", base, patched.name) for base in (old, new)}
        for function, place in places.items():
            was, now = code[place][1], after.get(place, code[place])[1]
            if was == now:
                continue
            is_constant = re.sub(r"-?\b\d\w*", "", was) == re.sub(r"-?\b\d\w*", "", now)
            counts.update(patches=1, constants=is_constant)
            for base, changes in found.items():
                before = was_at[function] if base == old else function
                folded = [row.get("folded") or [] for row in changes if row["old_address"] == before]
                if not folded or folded[0]:
                    outcome = "folded as " + ", ".join(folded[0]) if folded else "missed"
                    counts[f"{outcome}, against the {base.name.partition('-')[2]} build"] += 1
                    print(f"{folder.name}/{base.name} {function} {place:#x}: {was} => {now}: {outcome}", flush=True)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ebm", type=Path, default=ROOT / "build/ebm")
    parser.add_argument("--cpus", nargs="+", default=CPUS["bookworm"])
    parser.add_argument("--runs", type=int, default=2, help=f"of {PER_RUN} patches, for each file")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    total: Counter[str] = Counter()
    for cpu in options.cpus:
        for name in UPDATES:
            chance = random.Random(f"{options.seed} {cpu} {name}")
            total += try_patches(options.ebm, FOLDER / "files" / name, cpu, options.runs, chance)
    for what, count in total.items():
        print(f"{count:5} {what}")


if __name__ == "__main__":
    main()
