"""The three transforms of Obfuscator-LLVM (Junod, Rinaldini, Wehrli and Michielin, 2015), at its default strength,
and two that Hikari adds: encrypted strings and indirect branches.
"""

import re
from itertools import takewhile
from random import Random

from corpus.ir import GLOBAL, NAME, Block, Function, defined_value, opcode, rename

# Each identity computes `b OP c` in steps. A step reads b, c, a random constant r, or earlier steps by their letters.
IDENTITIES = {
    "add": (
        "t=sub 0 c; a=sub b t",
        "t=sub 0 b; u=sub 0 c; v=add t u; a=sub 0 v",
        "t=add b r; u=add t c; a=sub u r",
        "t=sub b r; u=add t c; a=add u r",
    ),
    "sub": ("t=sub 0 c; a=add b t", "t=add b r; u=sub t c; a=sub u r", "t=sub b r; u=sub t c; a=add u r"),
    "and": ("t=xor c -1; u=xor b t; a=and u b",),
    "or": ("t=and b c; u=xor b c; a=or t u",),
    "xor": ("t=xor b -1; u=and t c; v=xor c -1; w=and b v; a=or u w",),
}
OPERAND = rf"%{NAME}|-?\d+"
ARITHMETIC = re.compile(rf"(%{NAME}) = (add|sub|and|or|xor)(?: nuw| nsw)* i(8|16|32|64) ({OPERAND}), ({OPERAND})$")

BOGUS_SHARE = 0.3
OPAQUE_GLOBALS = "@opaque.x = common global i32 0\n@opaque.y = common global i32 0\n"
ALTERABLE = re.compile(r"(?<= = )(?:(add|sub|mul|and|or|xor)(?: nuw| nsw)*|icmp \w+) ")
COMPARISONS = ("eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle")

JUMP = re.compile(rf"br label (%{NAME})")
BRANCH = re.compile(rf"br i1 (.+), label (%{NAME}), label (%{NAME})")

STRING = re.compile(rf'^(@{NAME}) = private unnamed_addr constant \[\d+ x i8\] c"(.*)", (align \d+)$', re.MULTILINE)
ESCAPE = re.compile(r"\\([0-9A-F]{2}|\\)")
# Each byte takes three instructions, so longer strings would take most of a build's time.
LONGEST_ENCRYPTED = 256


def substitution(function: Function, found: re.Match[str], random: Random) -> list[str]:
    result, operation, bits, left, right = found.groups()
    constant = random.getrandbits(int(bits)) - (1 << (int(bits) - 1))
    values = {"r": str(constant), "0": "0", "-1": "-1"}
    lines = []

    def freeze(letter: str, value: str) -> None:
        # The code generator's own algebra stops at a freeze, which itself makes no code.
        values[letter] = function.new_name("frozen")
        lines.append(f"{values[letter]} = freeze i{bits} {value}")

    freeze("b", left)
    freeze("c", right)
    for step in random.choice(IDENTITIES[operation]).split("; "):
        letter, operation, first, second = step.replace("=", " ").split()
        name = result if letter == "a" else function.new_name("step")
        lines.append(f"{name} = {operation} i{bits} {values[first]}, {values[second]}")
        if letter != "a":
            freeze(letter, name)
    return lines


def substitute_instructions(function: Function, random: Random) -> None:
    for block in function.blocks:
        lines = []
        for instruction in block.instructions:
            found = ARITHMETIC.match(instruction)
            lines += substitution(function, found, random) if found else [instruction]
        block.instructions = lines


def opaque_branch(function: Function, taken: str, never: str) -> list[str]:
    """Branches on y < 10 || x * (x - 1) % 2 == 0, which always holds."""
    name = function.new_name("opaque")
    return [
        f"{name}.x = load i32, i32* @opaque.x",
        f"{name}.y = load i32, i32* @opaque.y",
        f"{name}.less = sub i32 {name}.x, 1",
        f"{name}.product = mul i32 {name}.x, {name}.less",
        f"{name}.parity = urem i32 {name}.product, 2",
        f"{name}.even = icmp eq i32 {name}.parity, 0",
        f"{name}.small = icmp slt i32 {name}.y, 10",
        f"{name} = or i1 {name}.even, {name}.small",
        f"br i1 {name}, label {taken}, label {never}",
    ]


def altered_copy(function: Function, instructions: list[str], random: Random) -> list[str]:
    def alter(found: re.Match[str]) -> str:
        if random.random() < 0.5:
            return found[0]
        return f"{random.choice(list(IDENTITIES))} " if found[1] else f"icmp {random.choice(COMPARISONS)} "

    names = {value: function.new_name("copy") for value in map(defined_value, instructions) if value}
    return [ALTERABLE.sub(alter, rename(instruction, names), count=1) for instruction in instructions]


def can_be_copied(block: Block) -> bool:
    # Assembly may define labels, and the rest must stay next to the start or the end of their block.
    fixed = (" asm ", "musttail ", "landingpad ")
    has_fixed = any(word in instruction for instruction in block.instructions for word in fixed)
    return not has_fixed and opcode(block.instructions[-1]) != "unreachable"


def head_of(block: Block) -> list[str]:
    """The instructions that must stay at the start of a block."""
    return list(takewhile(lambda instruction: opcode(instruction) in ("phi", "alloca"), block.instructions))


def redirect_phis(function: Function, tails: dict[str, str]) -> None:
    """Blocks have been split, and control now leaves each from its tail."""
    for block in function.blocks:
        block.instructions = [rename(line, tails) if opcode(line) == "phi" else line for line in block.instructions]


def guard_block(function: Function, block: Block, random: Random) -> list[Block]:
    """Splits a block in three. Its head and its body may each seem to go to an altered copy, which goes to the body."""
    body, altered, tail = (function.new_name(purpose) for purpose in ("body", "altered", "tail"))
    head = head_of(block)
    work = block.instructions[len(head) : -1]
    return [
        Block(block.label, head + opaque_branch(function, body, altered)),
        Block(body, work + opaque_branch(function, tail, altered)),
        Block(altered, [*altered_copy(function, work, random), f"br label {body}"]),
        Block(tail, block.instructions[-1:]),
    ]


def add_bogus_control_flow(function: Function, random: Random) -> None:
    blocks = []
    tails = {}
    for block in function.blocks:
        chosen = random.random() < BOGUS_SHARE and can_be_copied(block)
        blocks += guard_block(function, block, random) if chosen else [block]
        tails[block.label] = blocks[-1].label
    function.blocks = blocks
    redirect_phis(function, tails)


def flatten_control_flow(function: Function, random: Random) -> None:
    """Sends every branch through one switch. No value may cross blocks but through memory, and no switch be left."""
    entry, *rest = function.blocks
    if not rest or any(opcode(block.instructions[-1]) not in ("br", "ret", "unreachable") for block in function.blocks):
        return
    # LLVM leaves a bare jump on each critical edge when it moves values to memory. Those need no state.
    jumps = {block.label: found[1] for block in rest if (found := JUMP.match(block.instructions[0]))}
    numbers = random.sample(range(-1 << 31, 1 << 31), len(rest))
    keys = dict(zip((block.label for block in rest), numbers, strict=True))
    state, dispatcher, latch = (function.new_name(purpose) for purpose in ("state", "dispatcher", "latch"))
    cases = {}

    def key(label: str) -> str:
        target = jumps.get(label, label)
        cases[target] = f"i32 {keys[target]}, label {target}"
        return f"i32 {keys[target]}"

    for block in function.blocks:
        onward = f"br label {dispatcher if block is entry else latch}"
        if found := JUMP.match(block.instructions[-1]):
            block.instructions[-1:] = [f"store {key(found[1])}, i32* {state}", onward]
        elif found := BRANCH.match(block.instructions[-1]):
            choice = function.new_name("next")
            select = f"{choice} = select i1 {found[1]}, {key(found[2])}, {key(found[3])}"
            block.instructions[-1:] = [select, f"store i32 {choice}, i32* {state}", onward]
    entry.instructions.insert(0, f"{state} = alloca i32")
    switch = f"switch i32 {state}.now, label {latch} [ {' '.join(cases.values())} ]"
    function.blocks.insert(1, Block(dispatcher, [f"{state}.now = load i32, i32* {state}", switch]))
    function.blocks.append(Block(latch, [f"br label {dispatcher}"]))


def find_strings(module: str) -> dict[str, tuple[bytes, str]]:
    """The bytes and the alignment of each string literal that is short enough to encrypt."""
    strings = {}
    for name, text, alignment in STRING.findall(module):
        plain = ESCAPE.sub(lambda found: "\\" if found[1] == "\\" else chr(int(found[1], 16)), text).encode("latin-1")
        if len(plain) <= LONGEST_ENCRYPTED:
            strings[name] = (plain, alignment)
    return strings


def encrypted_copy(function: Function, plain: bytes, alignment: str, random: Random) -> tuple[str, list[str]]:
    """The name of a new array, and the instructions that turn it into the string."""
    keys = random.randbytes(len(plain))
    array = f"[{len(plain)} x i8]"
    text = "".join(f"\\{byte ^ key:02X}" for byte, key in zip(plain, keys, strict=True))
    copy = function.new_global("encrypted", f'global {array} c"{text}", {alignment}')
    lines = []
    for index, key in enumerate(keys):
        byte, place = function.new_name("byte"), f"i8* getelementptr ({array}, {array}* {copy}, i32 0, i32 {index})"
        lines += [f"{byte} = load i8, {place}", f"{byte}.plain = xor i8 {byte}, {key}"]
        lines.append(f"store i8 {byte}.plain, {place}")
    return copy, lines


def encrypt_strings(function: Function, random: Random, strings: dict[str, tuple[bytes, str]]) -> None:
    """Gives a function its own encrypted copy of each string that it names, which its first call decrypts in place."""
    copies: dict[str, str] = {}
    decryption: list[str] = []

    def replace(found: re.Match[str]) -> str:
        if found[0] in strings and found[0] not in copies:
            copies[found[0]], lines = encrypted_copy(function, *strings[found[0]], random)
            decryption.extend(lines)
        return copies.get(found[0], found[0])

    for block in function.blocks:
        block.instructions = [GLOBAL.sub(replace, instruction) for instruction in block.instructions]
    if not copies:
        return
    entry, head = function.blocks[0], head_of(function.blocks[0])
    flag = function.new_global("decrypted", "global i32 0")
    status, decrypt, body = (function.new_name(purpose) for purpose in ("status", "decrypt", "decrypted"))
    check = [
        f"{status} = load atomic i32, i32* {flag} acquire, align 4",
        f"{status}.first = icmp eq i32 {status}, 0",
        f"br i1 {status}.first, label {decrypt}, label {body}",
    ]
    function.blocks[:1] = [
        Block(entry.label, head + check),
        Block(decrypt, [*decryption, f"br label {body}"]),
        Block(body, [f"store atomic i32 1, i32* {flag} release, align 4", *entry.instructions[len(head) :]]),
    ]
    redirect_phis(function, {entry.label: body})


def make_branches_indirect(function: Function, random: Random) -> None:
    """Each branch loads its target from a table, by its condition.

    Early Hikari lets the optimiser find that the tables are constant, and later forks keep them writable.
    """
    storage = random.choice(("global", "externally_initialized global"))
    for block in function.blocks:
        name = function.new_name("target")
        if found := JUMP.match(block.instructions[-1]):
            chosen, targets = "false", [found[1]]
        elif found := BRANCH.match(block.instructions[-1]):
            chosen, targets = found[1], [found[3], found[2]]
        else:
            continue
        array = f"[{len(targets)} x i8*]"
        entries = ", ".join(f"i8* blockaddress(@{function.name}, {target})" for target in targets)
        table = function.new_global("targets", f"{storage} {array} [{entries}]")
        block.instructions[-1:] = [
            f"{name}.index = zext i1 {chosen} to i32",
            f"{name}.place = getelementptr {array}, {array}* {table}, i32 0, i32 {name}.index",
            f"{name} = load i8*, i8** {name}.place",
            f"indirectbr i8* {name}, [{', '.join(f'label {target}' for target in targets)}]",
        ]
