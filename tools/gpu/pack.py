"""Packs what an offline GPU machine needs: the trainer, its libraries, the benchmark and the corpus in shards.

With --model it also packs the paper's experiment. docs/training/gpu.md describes both.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from pieces import PackError, cut_archive, write_piece
from shards import make_shards, read_heading

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tools"), str(ROOT / "bench")]

from paper_table import PAIRS  # noqa: E402

from corpus.cli import TEST_FOLDER  # noqa: E402
from corpus.paper import build_of, format_manifest, paper_lines, read_lines, read_manifest  # noqa: E402
from corpus.system import CorpusError, run, scratch_beside, stable_hash, write_lines  # noqa: E402

# The GPU machine has its own C library and CUDA.
NOT_PACKED = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|cublas|cublasLt|cudart)\.so")
CHECKPOINT_FILES = ["config.json", "tokenizer*.json", "model*.safetensors", "model.safetensors.index.json", "LICENSE*"]
PAPER_HEADING = b"#ebm-corpus 1 sentence 1001"


def copy_programs(programs: Path, output: Path) -> None:
    (output / "lib").mkdir(parents=True)
    for program in (programs / "ebm", programs / "ebm-bench"):
        shutil.copy(program, output)
        for name, path in re.findall(r"(\S+) => (/.*) \(0x", run(["ldd", program])):
            if not NOT_PACKED.match(name):
                shutil.copyfile(path, output / "lib" / name)
    for source in ("tools/gpu/run", "bench/gpu.py", "LICENSE"):
        shutil.copy(ROOT / source, output)


def pack_corpus(output: Path, name: str, corpus: Path, limit: int) -> None:
    for number, shard in enumerate(make_shards(corpus, limit)):
        write_piece(output, f"{name}-{number:03}.zst", shard)


def find_checkpoint(name: str) -> Path:
    if Path(name).exists():
        return Path(name)
    try:
        from huggingface_hub import snapshot_download

        return Path(snapshot_download(name, allow_patterns=CHECKPOINT_FILES))
    except ImportError:
        raise PackError(f"{name}: is not a folder, and downloading it needs huggingface_hub") from None
    except (OSError, ValueError) as error:
        raise PackError(f"{name}: is not a folder, and cannot be downloaded: {str(error).splitlines()[0]}") from None


def pack_checkpoint(output: Path, given: argparse.Namespace) -> None:
    """One that ebm cannot run is refused here, rather than on the GPU machine."""
    folder = find_checkpoint(given.model)
    run([given.programs / "ebm", "embed", "--text", "-", "--model", folder.absolute()], text="ret\n")
    files = {path.name: path for pattern in CHECKPOINT_FILES for path in sorted(folder.glob(pattern))}
    cut_archive(output, "checkpoint", files, given.shard_bytes, compressed=False)


def pack_tests(output: Path, scratch: Path, given: argparse.Namespace) -> None:
    """Takes the builds that the table's columns compare."""
    options = [f"--pairs={PAIRS}", "--pools=2", "--queries=2", "--evidence=model", "--list-sentences", "--json"]
    listing = run([given.programs / "ebm", "eval", given.tests, *options])
    used = {(build["project"], build["setting"]) for build in map(json.loads, listing.splitlines())}
    rows = [row for row in read_manifest(given.tests) if (row["project"], row["setting"]) in used]
    files = {"manifest.tsv": scratch / "tests.tsv"}
    for number, row in enumerate(rows):
        for column in filter(row.get, ("path", "stripped")):
            files[f"{number}.{column}"], row[column] = Path(row[column]), f"{number}.{column}"
    files["manifest.tsv"].write_text(format_manifest(rows, ["path", "stripped", "project", "setting"]))
    cut_archive(output, "tests", files, given.shard_bytes, compressed=True)


def write_sample(output: Path, corpus: Path, builds: int) -> None:
    """About so many builds, with all those of each function that it takes."""
    if read_heading(corpus) == PAPER_HEADING:
        raise PackError(f"{corpus}: has the paper's sentence; give the corpus in ebm's, from which both are packed")
    total = sum(1 for _ in read_lines(corpus))
    kept = (line for line in read_lines(corpus) if "\t" not in line or stable_hash(build_of(line)[-1]) % total < builds)
    write_lines(output, kept)


def pack_experiment(output: Path, scratch: Path, given: argparse.Namespace) -> None:
    sample, paper = scratch / "sample.tsv", scratch / "paper.tsv"
    write_sample(sample, given.corpus, given.builds)
    pack_checkpoint(output, given)
    pack_tests(output, scratch, given)
    manifest = given.manifest or given.corpus.with_name("manifest.tsv")
    write_lines(paper, paper_lines(given.programs / "ebm", sample, manifest))
    pack_corpus(output, "corpus", sample, given.shard_bytes)
    pack_corpus(output, "paper", paper, given.shard_bytes)
    shutil.copy(ROOT / "tools/gpu/experiment.py", output / "experiment")
    for source in ("tools/gpu/pieces.py", "bench/paper_table.py"):
        shutil.copy(ROOT / source, output)


def pack(given: argparse.Namespace) -> None:
    if given.output.exists():
        raise PackError(f"{given.output}: exists; remove it or use another folder")
    if not (given.programs / "ebm").exists():
        raise PackError(f"{given.programs}: has no trainer; 'make cuda' builds it")
    with scratch_beside(given.output) as scratch:
        copy_programs(given.programs, scratch / "pack")
        if given.model:
            pack_experiment(scratch / "pack", scratch, given)
        else:
            pack_corpus(scratch / "pack", "corpus", given.corpus, given.shard_bytes)
        (scratch / "pack").replace(given.output)
    sizes = [piece.stat().st_size for piece in given.output.glob("*-[0-9][0-9][0-9]*")]
    command = "experiment" if given.model else "run"
    print(f"{given.output}: {sum(sizes) / 1e6:.1f} MB of data, pieces: {len(sizes)}. There: ./{command} MINUTES")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="what 'ebm corpus' wrote")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the folder to make")
    parser.add_argument("--programs", type=Path, default=ROOT / "build/cuda/pack", help="where 'make cuda' left them")
    parser.add_argument("--shard-bytes", type=int, default=40_000_000, help="the largest piece (default: %(default)s)")
    experiment = parser.add_argument_group("the paper's experiment")
    experiment.add_argument("--model", help="the checkpoint to start from: a folder, or a name on Hugging Face's hub")
    experiment.add_argument("--manifest", type=Path, help="that of the corpus (default: manifest.tsv beside it)")
    tests = Path(TEST_FOLDER).expanduser() / "manifest.tsv"
    experiment.add_argument("--tests", type=Path, default=tests, help="the manifest to score on (default: %(default)s)")
    experiment.add_argument("--builds", type=int, default=200_000, help="the sample's size (default: %(default)s)")
    given = parser.parse_args()
    if min(given.shard_bytes, given.builds) < 1:
        parser.error("--shard-bytes and --builds must be positive")
    given.programs = given.programs.absolute()
    try:
        pack(given)
    except (PackError, CorpusError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"pack: {error}")


if __name__ == "__main__":
    main()
