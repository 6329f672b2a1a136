"""Makes up small libraries, whose functions have constants, strings and calls of their own."""

import random

from harness import compile_object, tool

STATEMENTS = [
    "x = x * {large}u + p[{small}];",
    "if (p[{small}] > {medium}u) x ^= {large}u;",
    "for (unsigned i = 0; i < p[{small}]; i++) x = (x << {small} | p[i]) ^ {large}u;",
    "p[{small}] = x / (p[0] | {medium}u);",
    "while (x % {medium}u > p[{small}]) x = x >> 1 ^ p[x & 7];",
    "if ((x & {medium}u) == p[{small}]) return {large}u;",
]


def source(name, count=8, prefix=None):
    """Functions NAME_0 and on. Each calls the one before it."""
    chance, prefix = random.Random(name), prefix or name
    lines = ["int puts(const char *);"]
    for number in range(count):
        lines.append(f"__attribute__((noinline)) unsigned {prefix}_{number}(unsigned *p, unsigned x) {{")
        for statement in chance.sample(STATEMENTS, 4):
            ranges = {"small": (1, 15), "medium": (100, 30000), "large": (1 << 24, 1 << 31)}
            lines.append(statement.format(**{size: chance.randrange(*ends) for size, ends in ranges.items()}))
        lines.append(f'if (x == p[1]) puts("{name} failed at step {number}");')
        lines.append(f"return x + {prefix}_{number - 1}(p, x); }}" if number else "return x; }")
    return "\n".join(lines) + "\n"


class Workshop:
    def __init__(self, folder):
        self.folder = folder

    def objects(self, name, cpu, sources):
        paths = [self.folder / f"{name}-{number}.c" for number in range(len(sources))]
        for path, text in zip(paths, sources, strict=True):
            path.write_text(text)
        return [compile_object(path, path.with_suffix(".o"), cpu, "-fvisibility=hidden") for path in paths]

    def archive(self, name, *sources, cpu="x86_64"):
        tool("llvm-ar", "rc", self.folder / f"{name}.a", *self.objects(name, cpu, sources))
        return self.folder / f"{name}.a"

    def program(self, name, *sources, cpu="arm64", strip=True):
        flags = ["--strip-all"] if strip else []
        tool("ld.lld", "-shared", *flags, *self.objects(name, cpu, sources), "-o", self.folder / name)
        return self.folder / name
