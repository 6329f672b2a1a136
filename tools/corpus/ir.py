"""Reads and writes the functions of a module in LLVM 14's textual IR, as blocks of instruction strings."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from corpus.system import CorpusError

NAME = r'(?:"[^"]*"|[-\w$.]+)'
LOCAL = re.compile(f"%{NAME}", re.ASCII)
GLOBAL = re.compile(f"@{NAME}", re.ASCII)
# A body that is only there to be inlined is not the module's own.
FUNCTION = re.compile(rf"^(define (?!available_externally)[^@\n]*@({NAME})\(.*\{{)\n((?:.*\n)*?)\}}$", re.MULTILINE)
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
    added_globals: list[str] = field(default_factory=list)

    def new_name(self, purpose: str) -> str:
        # Neither C nor LLVM's passes put a hyphen at the start of a name.
        self.added_names += 1
        return f"%-{purpose}{self.added_names}"

    def new_global(self, purpose: str, definition: str) -> str:
        owner = self.name.strip('"')
        name = f'@"{owner}{self.new_name(purpose)[1:]}"'
        self.added_globals.append(f"{name} = private {definition}")
        return name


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
        return "\n".join([*function.added_globals, found[1], *blocks, "}"])

    return FUNCTION.sub(rewrite, module)


def shuffle_functions(module: str, random: Random) -> str:
    """The code generator keeps the module's order."""
    bodies = [found[0] for found in FUNCTION.finditer(module)]
    random.shuffle(bodies)
    return FUNCTION.sub(lambda _: bodies.pop(), module)
