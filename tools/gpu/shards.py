"""Cuts a corpus into compressed shards, each of which can be trained on alone."""

import subprocess
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pieces import PackError

# Below the size that the trainer reads at once, whatever the words are.
MOST_TEXT = 500_000_000
EXPECTED_RATIO = 12


def leb128(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + leb128(number >> 7)


def rows_of(corpus: Path, shard: int, count: int) -> Iterator[tuple[bytes, bytes]]:
    """A shard's rows, as fields and sentence. It has every build of its functions, from all projects and splits."""
    with corpus.open("rb") as lines:
        next(lines)
        for number, line in enumerate(lines, 2):
            fields = line.rstrip(b"\r\n").split(b"\t")
            if fields == [b""]:
                continue
            if len(fields) != 6:
                raise PackError(f"{corpus}: line {number} does not have six fields")
            if zlib.crc32(fields[3]) % count == shard:
                yield b"\t".join(fields[:5]), fields[5]


def encode(heading: bytes, rows: list[tuple[bytes, bytes]]) -> bytes:
    """In the form that src/model/train/shard.h describes. The commonest words get the shortest numbers."""
    uses: Counter[bytes] = Counter()
    for _, sentence in rows:
        uses.update(sentence.split(b" "))
    numbers = {word: leb128(number) for number, (word, _) in enumerate(uses.most_common())}
    size = sum(len(fields) + len(sentence) + 2 for fields, sentence in rows)
    parts = [b"#ebm-shard 1 %d %d\n" % (len(numbers), size), heading + b"\n", *(word + b"\n" for word in numbers)]
    for fields, sentence in rows:
        words = sentence.split(b" ")
        parts += [fields, b"\n", leb128(len(words)), b"".join(map(numbers.__getitem__, words))]
    return b"".join(parts)


def compress(plain: bytes) -> bytes:
    command = ["zstd", "-q", "-9", "--long=27", f"--stream-size={len(plain)}"]
    return subprocess.run(command, input=plain, stdout=subprocess.PIPE, check=True).stdout


def read_heading(corpus: Path) -> bytes:
    with corpus.open("rb") as lines:
        heading = lines.readline(64).rstrip(b"\r\n")
    if not heading.startswith(b"#ebm-corpus 1 "):
        raise PackError(f"{corpus}: is not a corpus; 'ebm corpus' makes one")
    return heading


def make_shards(corpus: Path, limit: int) -> list[bytes]:
    heading = read_heading(corpus)
    count = corpus.stat().st_size // min(MOST_TEXT, limit * EXPECTED_RATIO) + 1
    shards: list[bytes] = []
    while len(shards) < count:
        rows = list(rows_of(corpus, len(shards), count))
        if len({fields.split(b"\t")[3] for fields, _ in rows if fields.startswith(b"train\t")}) < 2:
            raise PackError(f"{corpus}: a shard of at most {limit} bytes would have too few functions to train on")
        shards.append(compress(encode(heading, rows)))
        if len(shards[-1]) > limit:
            count, shards = count * len(shards[-1]) // limit + 1, []
    return shards
