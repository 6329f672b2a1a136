"""The paper's experiment, from packing to the table, with a tiny model on an emulated GPU."""

import json
import re
import shutil
import sys

import pytest
from experiment import MARGIN, PackError, Progress, plan_row_time

from emulation import SHAPE, launch, make_pack, on_gpu, records, write_corpus
from harness import FIXTURES, compile_object, link, output, tool

pytestmark = pytest.mark.unsanitized

PIECE_BYTES = 4000
SETTINGS = ("x86_64-clang-O0", "x86_64-clang-O2", "arm64-clang-O2")
SMALL = ["--token-limit=12", "--pool=6", "--pairs=2", "--steps=2", "--learning-rate=0.01", "--threads=1"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """One program serves for training and for testing. The corpus has lost the rows of one function."""
    folder, lines = tmp_path_factory.mktemp("experiment"), ["path\tstripped\tproject\tsetting\n"]
    for setting in SETTINGS:
        cpu, _, level = setting.split("-")
        link(folder, setting, compile_object(FIXTURES / "toolkit.c", folder / "toolkit.o", cpu, f"-{level}"))
        lines.append(f"{setting}.elf\t{setting}.stripped\ttoolkit\t{setting}\n")
    (folder / "manifest.tsv").write_text("".join(lines))
    output("corpus", folder / "manifest.tsv", "-o", folder / "corpus.tsv")
    rows = (folder / "corpus.tsv").read_text().splitlines(keepends=True)
    (folder / "corpus.tsv").write_text("".join(row for row in rows if rows[1].split("\t")[3] not in row))
    shape = [*SHAPE, "--dimensions=0", "--vocabulary=300", "--causal", "--steps=1"]
    output("train", write_corpus(folder / "other.tsv"), "-o", folder / "model", *shape)
    return folder


def pack_experiment(inputs, folder, *options):
    given = ["--model", inputs / "model", "--tests", inputs / "manifest.tsv", f"--shard-bytes={PIECE_BYTES}"]
    return make_pack(inputs / "corpus.tsv", folder, *given, *options)


@pytest.fixture(scope="module")
def pack(inputs):
    done = pack_experiment(inputs, inputs / "made")
    assert done.returncode == 0, done.stderr
    return (inputs / "made").rename(inputs / "moved")


def call(pack, out, *words, **machine):
    """Without site packages, as the GPU machine may have none."""
    return launch(sys.executable, "-S", pack / "experiment", *words, "--out", out, *SMALL, **machine)


def builds_in(pack, name):
    plain = launch("sh", "-c", f'cat "$0"/{name}-*.zst | zstd -d | strings', pack).stdout
    return set(re.findall(r"train\ttoolkit\t\S+\t\w+", plain)), re.findall(r"sentence (\d+)", plain)[0]


def test_the_pieces_are_small_and_both_sentences_have_the_same_builds(inputs, pack):
    listed = tool("sha256sum", "-c", "SHA256SUMS", cwd=pack).replace(": OK", "").split()
    assert {"checkpoint-001", "tests-001", "corpus-000.zst", "paper-000.zst"} <= set(listed)
    assert max((pack / name).stat().st_size for name in listed) <= PIECE_BYTES
    (own, _), (paper, version) = builds_in(pack, "corpus"), builds_in(pack, "paper")
    assert own == paper == set(re.findall(r"train\ttoolkit\t\S+\t\w+", (inputs / "corpus.tsv").read_text()))
    assert version == "1001"


def test_it_goes_on_after_a_failure_and_a_pause_and_prints_the_table(inputs, pack, tmp_path):
    (tmp_path / "causal-cgte").touch()
    failed = call(pack, tmp_path, "60")
    assert (failed.returncode, failed.stderr.splitlines()[-1]) == (1, f"ebm: {tmp_path}/causal-cgte: Not a directory")
    (tmp_path / "causal-cgte").unlink()
    assert "other arguments" in call(pack, tmp_path, "61").stderr
    paused = call(pack, tmp_path, "60", "--step-minutes=0.0001")
    assert (paused.returncode, "1 of 6 rows" in paused.stdout) == (75, True)
    shutil.rmtree(tmp_path / "inputs")
    done = call(pack, tmp_path, "60")
    assert done.returncode == 0, done.stderr
    assert done.stdout == (tmp_path / "table.md").read_text() == call(pack, tmp_path, "60", EMULATED_GPUS=0).stdout

    heading, _, *table = ([cell.strip() for cell in line.split("|")] for line in re.findall(r"\|(.*)\|", done.stdout))
    assert heading == ["Recipe", "Tokens", "Steps", "O0,O2", "mean", "arm64", "mean"]
    assert [row[2] for row in table] == ["0", "2", "2", "2 + 2", "2 + 2 + 2", "2 + 2 + 2"]
    # Each stage sees 2 steps of 2 pairs of 2 sentences of 12 tokens, and translation sees the settings too.
    tokens = [int(row[1]) for row in table]
    assert tokens[:4] == [0, 96, 96, 192] and min(tokens[4:]) > 288

    models = {path.parent.name: json.loads(path.read_text()) for path in tmp_path.glob("*/config.json")}
    assert {name: (each["is_causal"], each["ebm"]["sentence_version"] == 1001) for name, each in models.items()} == {
        "causal-cgte": (True, True),
        "bidirectional-cgte": (False, True),
        "no-translation-cgte": (False, True),
        "whole-cgte": (False, True),
        "ebm-sentence-cgte": (False, False),
    }
    assert not list(tmp_path.glob("*/training.safetensors"))
    options = ["--pools=6", "--queries=6", "--evidence=model", "--json", "--model", tmp_path / "whole-cgte"]
    expected = [row["model"]["mrr"] for row in records(on_gpu("eval", inputs / "manifest.tsv", *options))]
    assert list(map(float, table[4][3:])) == pytest.approx(expected, abs=6e-4)

    log = (tmp_path / "log.txt").read_text()
    stages = re.findall(r"-o \S+/(whole\S+) --model \S+/(\S+) .*--minutes=(\S+)", log)
    assert [stage[:2] for stage in stages] == [
        ("whole-translation", "checkpoint"),
        ("whole-mntp", "whole-translation"),
        ("whole-cgte", "whole-mntp"),
    ]
    (alone,) = set(re.findall(r"-o \S+/causal-cgte .*--minutes=(\S+)", log))
    assert sum(float(stage[2]) for stage in stages) == pytest.approx(float(alone), rel=1e-4)
    assert 50 < 5 * float(alone) < 60


def test_the_plan_leaves_time_for_every_start_and_stop():
    progress = Progress({}, spent=60, scoring=20, overhead=16)
    fixed = 60 + MARGIN * (10 * 16 + 5 * 20)
    assert 5 * plan_row_time(progress, 520, 540) == pytest.approx(520 - fixed)
    stops = 3600 // 540
    assert 0.85 * 3600 < 5 * plan_row_time(progress, 3600, 540) + fixed <= 3600 - stops * 2 * MARGIN * 16
    with pytest.raises(PackError, match="give at least 9"):
        plan_row_time(progress, 400, 540)
    with pytest.raises(PackError, match=r"step-minutes must be at least 1\.4"):
        plan_row_time(progress, 3600, 60)


def test_an_option_that_would_falsify_a_row_is_refused(pack, tmp_path):
    assert "sets --causal itself" in call(pack, tmp_path, "60", "--causal").stderr
    assert "give the minutes first" in call(pack, tmp_path, "--lora", "4", "60").stderr


def test_a_damaged_or_absent_piece_is_named(pack, tmp_path):
    piece = shutil.copytree(pack, tmp_path / "pack", ignore=shutil.ignore_patterns("lib", "ebm*")) / "checkpoint-001"
    for spoil, cause in (piece.write_text, "is damaged or cut short; copy it again"), (piece.unlink, "No such file"):
        spoil("x")
        done = call(piece.parent, tmp_path / "out", "60")
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
        assert done.stderr.startswith(f"experiment: {piece}: {cause}")


def test_packing_refuses_what_would_fail_on_the_gpu_machine(inputs, tmp_path):
    (tmp_path / "short.tsv").write_text(f"path\tproject\tsetting\n{inputs}/{SETTINGS[0]}.elf\ttoolkit\t{SETTINGS[0]}\n")
    for option, cause in (f"--model={tmp_path}", "config.json"), (f"--manifest={tmp_path}/short.tsv", "lacks"):
        done = pack_experiment(inputs, tmp_path / "pack", option)
        assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (1, 1, True), done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["short.tsv"]
