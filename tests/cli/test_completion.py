"""Completion in each shell."""

import os
from pathlib import Path

import pytest

from harness import EBM, ROOT, tool
from usage import options_by_command

pytestmark = pytest.mark.unsanitized

# Each prints the choices for the last of its arguments. Zsh's completion system needs a terminal, so three of its
# functions are replaced.
BASH = """source shell/ebm.bash
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_ebm ebm "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
printf '%s\\n' "${COMPREPLY[@]}"
"""
ZSH = """setopt extendedglob
compadd() { shift; print -l -- ${(M)@:#$PREFIX*} }
_describe() { compadd -- ${${(P)2}%%:*} }
_files() { : }
words=("$@") CURRENT=$# PREFIX=$@[-1]
() { source shell/_ebm }
"""
FISH = 'source shell/ebm.fish; complete --do-complete "$argv" | cut -f1'
SHELLS = {"bash": ["-c", BASH, "bash"], "zsh": ["-fc", ZSH, "zsh"], "fish": ["--no-config", "-c", FISH, "--"]}


@pytest.fixture(params=SHELLS)
def choices(request, tmp_path):
    environment = os.environ | {"PATH": f"{Path(EBM).parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    shell = [request.param, *SHELLS[request.param], "ebm"]
    return lambda line: set(tool(*shell, *line.split(" "), cwd=ROOT, env=environment).split())


def test_commands(choices):
    commands = [command.split() for command in options_by_command()]
    assert choices("") - {"--help", "--version"} == {words[0] for words in commands}
    assert choices("db ") == {words[1] for words in commands if words[0] == "db"} != set()
    assert choices("ide") == {"identify"}


@pytest.mark.parametrize("command", ["match", "train", "db list"])
def test_options(choices, command):
    assert choices(f"{command} file --") == set(options_by_command()[command])


def test_cpus(choices):
    assert choices("match --reference-arch ris") == {"riscv32", "riscv64"}
    assert choices("match --model ris") == set()


def test_formats(choices):
    assert choices("name file --format ") == {"ghidra", "ida", "binja", "rizin", "csv", "header"}
    assert choices("scan --format s") == {"sarif"}
