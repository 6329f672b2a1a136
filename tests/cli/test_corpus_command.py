import shutil

from harness import refusal, rows, run, tool


def corpus_of(folder, manifest):
    (folder / "manifest.tsv").write_text(manifest)
    done = run("corpus", folder / "manifest.tsv", "-o", folder / "corpus.tsv")
    assert done.returncode == 0
    header, *lines = (folder / "corpus.tsv").read_text().splitlines()
    assert header.startswith("#ebm-corpus 1 sentence ")
    return [line.split("\t") for line in lines], done


def test_builds_of_a_function_share_a_key(built, tmp_path):
    for cpu in "x86_64", "mips":
        tool("llvm-ar", "rc", tmp_path / f"{cpu}.a", shutil.copy(built / f"{cpu}.o", tmp_path / "toolkit.o"))
    manifest = "setting\tpath\tproject\tsplit\nO2\tx86_64.a\tkit\nO0\tabsent.a\tkit\nO3\tmips.a\tkit\tvalidation\n"
    lines, done = corpus_of(tmp_path, manifest)
    assert done.stdout == "Wrote 20 functions from 2 files; skipped 1\n"
    assert done.stderr == f"ebm: skipped {tmp_path}/absent.a: No such file or directory\n"
    assert [line[:3] for line in lines] == [["train", "kit", "O2"]] * 10 + [["validation", "kit", "O3"]] * 10
    functions = [row for cpu in ("x86_64", "mips") for row in rows("functions", tmp_path / f"{cpu}.a", "--sentences")]
    assert [line[4:] for line in lines] == [[str(row["blocks"]), row["sentence"]] for row in functions]
    pairs = {(row["name"], line[3]) for row, line in zip(functions, lines, strict=True)}
    assert len(pairs) == len({key for _, key in pairs}) == 10


def test_clones_keep_their_key_but_pieces_and_repeats_go(built, tmp_path):
    def keys(*renamings):
        path = tmp_path / "a.o"
        tool("llvm-objcopy", *(f"--redefine-sym={each}" for each in renamings), built / "x86_64.o", path)
        return {line[3] for line in corpus_of(tmp_path, "path\tproject\tsetting\na.o\tkit\tO2\n")[0]}

    plain = keys()
    assert keys("hash_fnv=hash_fnv.constprop.0.isra.12") == plain
    assert len(plain - keys("hash_fnv=hash_fnv.part.0")) == 1
    assert len(plain - keys("hash_fnv=read_port.isra.0")) == 2


def test_a_bad_manifest_leaves_the_old_corpus(built, tmp_path):
    manifest, corpus = tmp_path / "manifest.tsv", tmp_path / "corpus.tsv"
    corpus.write_text("old")
    for text, cause in [
        ("", "the header has no column called path"),
        ("path\tproject\tsetting\na.o\tkit\n", "line 2 has no setting"),
        (f"path\tproject\tsetting\n{built}/arm.stripped\tkit\tO2\n", "lists no file with named functions"),
    ]:
        manifest.write_text(text)
        assert refusal("corpus", manifest, "-o", corpus) == f"ebm: {manifest}: {cause}"
    assert corpus.read_text() == "old"
