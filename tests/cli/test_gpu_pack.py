"""The pack for an offline machine, its shards and its one command, on an emulated GPU."""

import re
import subprocess
import sys

import pytest

from emulation import SHAPE, launch, make_pack, write_corpus
from harness import output, refusal, rows, tool

SHARD_BYTES = 5000


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    corpus = write_corpus(tmp_path_factory.mktemp("pack") / "corpus.tsv", 120)
    assert make_pack(corpus, corpus.with_name("pack"), f"--shard-bytes={SHARD_BYTES}").returncode == 0
    return corpus.with_name("pack")


def test_each_shard_is_small_and_trains_alone(pack, tmp_path):
    shards = sorted(pack.glob("corpus-*.zst"))
    assert len(shards) > 1
    for shard in shards:
        assert shard.stat().st_size <= SHARD_BYTES
        assert rows("train", shard, *SHAPE, "--steps=1", "-o", tmp_path / shard.stem)[0]["mrr"]


def test_a_shard_is_the_same_corpus(pack, tmp_path):
    """A run refuses to resume on a corpus that differs in any way."""
    corpus = pack.with_name("corpus.tsv")
    make_pack(corpus, tmp_path / "pack")
    words = [*SHAPE, "-o", tmp_path / "model", "--resume"]
    output("train", corpus, *words, "--steps=1")
    assert rows("train", tmp_path / "pack/corpus-000.zst", *words, "--steps=2")[-1]["step"] == 2
    assert "another corpus" in refusal("train", pack / "corpus-000.zst", *words, "--steps=3")


@pytest.mark.parametrize(
    ("plain", "cause"),
    [
        (b"other\n", "is not a shard"),
        (b"#ebm-shard 1 1 99999999999\n#\na\n", "more than 8 GiB"),
        (b"#ebm-shard 1 1 4\n#\na\nx\n\x01\x01", "damaged"),
        (b"#ebm-shard 1 1 4\n#\na\nx\n\x03\x00\x00\x00", "damaged"),
        (b"#ebm-shard 1 99999999999 4\n#\na\n", "damaged"),
        (None, "cut short"),
    ],
)
def test_a_bad_shard_is_refused(pack, tmp_path, plain, cause):
    shard = tmp_path / "bad.zst"
    if plain:
        subprocess.run(["zstd", "-q", f"--stream-size={len(plain)}", "-o", shard], input=plain, check=True)
    else:
        shard.write_bytes((pack / "corpus-000.zst").read_bytes()[:-9])
    assert re.match(f"ebm: {shard}: .*{cause}", refusal("train", shard, "--steps=1", "-o", tmp_path / "model"))


def test_packing_refuses_in_one_line(pack, tmp_path):
    corpus = pack.with_name("corpus.tsv")
    assert "exists" in make_pack(corpus, pack).stderr
    assert "is not a corpus" in make_pack(pack / "run", tmp_path / "out").stderr
    assert "too few functions" in make_pack(corpus, tmp_path / "out", "--shard-bytes=50").stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.unsanitized
def test_the_trainer_brings_its_libraries(pack):
    found = dict(re.findall(r"(\S+)\.so\S* => (\S+)", tool("ldd", pack / "ebm")))
    assert not {"libmpi", "libpq"} & set(found)
    assert {name for name, path in found.items() if not path.startswith(str(pack))} <= {"libc", "libm", "libgcc_s"}


@pytest.mark.unsanitized
def test_one_command_tests_measures_trains_and_resumes(pack, tmp_path):
    def run(steps, **machine):
        settings = {"OUT": tmp_path, "PART_BYTES": 50_000, "PYTHON": "false"}
        return launch(pack / "run", "5", *SHAPE, f"--steps={steps}", "--checkpoint-steps=1", **settings, **machine)

    stopped = run(2, EMULATED_GPUS=0)
    assert (stopped.returncode, len(stopped.stderr.splitlines())) == (1, 1)
    assert run(2, BENCH="0 tiny").returncode == 0
    assert '"shape": "tiny"' in (tmp_path / "benchmark.txt").read_text()
    assert run(3, BENCH="no").returncode == 0
    assert re.findall(r"step +(\d)", (tmp_path / "training.txt").read_text()) == ["1", "2", "3"]
    sizes = [part.stat().st_size for part in (tmp_path / "model").glob("training.*")]
    assert len(sizes) > 1
    assert max(sizes) <= 50_000
    assert len(rows("embed", "--text", "-", "--model", tmp_path / "model", input="#1\n")[0]["vector"]) == 16


@pytest.mark.unsanitized
def test_pytorch_runs_the_benchmarks_shapes(pack):
    figures = tool(pack / "ebm-bench", "0", "tiny")
    table = tool(sys.executable, pack / "gpu.py", "--device=cpu", "--seconds=0", input=figures)
    assert re.findall(r"tiny +(\w+) +[1-9]\d* +[1-9]\d* +[\d.]+", table) == ["training", "embedding"]
