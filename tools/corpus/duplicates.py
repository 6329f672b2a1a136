"""Finds sentences that are nearly the same, by the smallest hashes of their runs of three words."""

from collections import defaultdict
from heapq import nsmallest
from itertools import combinations

# Shorter functions are alike by chance.
LEAST_RUNS = 20
SKETCH_SIZE = 32
LEAST_OVERLAP = 0.8
# A pair of hashes that more sentences than this share is an idiom.
BUCKET_SIZE = 30

Sketch = tuple[int, ...]


def overlap(left: Sketch, right: Sketch) -> float:
    """Estimates the share of their runs that two sentences have in common."""
    shared = set(left) & set(right)
    sample = sorted({*left, *right})[:SKETCH_SIZE]
    return len(shared.intersection(sample)) / len(sample)


class Sentences:
    """Remembers sentences, each under its owner."""

    def __init__(self) -> None:
        # Python hashes numbers alike in every run, and text differently.
        self.numbers: dict[str, int] = defaultdict(lambda: len(self.numbers))
        self.buckets: dict[tuple[int, int], list[tuple[str, Sketch]]] = defaultdict(list)

    def claim(self, owner: str, sentence: str) -> str | None:
        """Returns another owner that has nearly this sentence. If there is none, remembers it."""
        words = [self.numbers[word] for word in sentence.split() if word != "<BLK>"]
        runs = set(map(hash, zip(words, words[1:], words[2:], strict=False)))
        if len(runs) < LEAST_RUNS:
            return None
        sketch = tuple(nsmallest(SKETCH_SIZE, runs))
        buckets = [self.buckets[key] for key in combinations(sketch[:4], 2)]
        for other, known in dict.fromkeys(entry for bucket in buckets for entry in bucket if entry[0] != owner):
            if overlap(sketch, known) >= LEAST_OVERLAP:
                return other
        for bucket in buckets:
            if len(bucket) < BUCKET_SIZE:
                bucket.append((owner, sketch))
        return None
