"""Reads and writes the functions of a module in LLVM 14's textual IR, as blocks of instruction strings."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from corpus.system import CorpusError

NAME = r'(?:"[^"]*"|[-\w$.]+)'
LOCAL = re.compile(f"%{NAME}", re.ASCII)
FUNCTION = re.compile(rf"^(define [^@\n]*@({NAME})\(.*\{{)\n((?:.*\n)*?)\}}$", re.MULTILINE)
LABEL = re.compile(f"({NAME}):")
DEFINITION = re.compile(f"(%{NAME}) = ")


@dataclass
class Block:
    """The last instruction is the terminator. The label has its `%`."""

    label: str
    instructions: list[str]


@dataclass
class Function:
    """LLVM wants numbered values and blocks in ascending order, so a transform neither moves nor drops them."""

    name: str
    blocks: list[Block]
    added_names: int = 0

    def new_name(self, purpose: str) -> str:
        # Neither C nor LLVM's passes put a hyphen at the start of a name.
        self.added_names += 1
        return f"%-{purpose}{self.added_names}"


def defined_value(instruction: str) -> str | None:
    found = DEFINITION.match(instruction)
    return found[1] if found else None


def opcode(instruction: str) -> str:
    found = DEFINITION.match(instruction)
    return instruction[found.end() if found else 0 :].split(maxsplit=1)[0]


def rename(instruction: str, names: dict[str, str]) -> str:
    return LOCAL.sub(lambda found: names.get(found[0], found[0]), instruction)


def parse_blocks(name: str, body: str) -> list[Block]:
    blocks: list[Block] = []
    for line in body.splitlines():
        if label := LABEL.match(line):
            blocks.append(Block(f"%{label[1]}", []))
        elif not blocks:
            raise CorpusError(f"the first block of {name} has no label")
        elif line.startswith(("   ", "  ]")):
            blocks[-1].instructions[-1] += "\n" + line
        elif line:
            blocks[-1].instructions.append(line.strip())
    return blocks


def rewrite_functions(module: str, transform: Callable[[Function], None]) -> str:
    def rewrite(found: re.Match[str]) -> str:
        function = Function(found[2], parse_blocks(found[2], found[3]))
        transform(function)
        blocks = ("\n  ".join([f"{block.label[1:]}:", *block.instructions]) for block in function.blocks)
        return "\n".join([found[1], *blocks, "}"])

    return FUNCTION.sub(rewrite, module)
