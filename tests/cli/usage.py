"""What --help lists."""

import re
from functools import cache

from harness import output


@cache
def options_by_command():
    lines = output("--help").partition("Commands:\n")[2].partition("\n\n")[0].splitlines()
    commands = [re.match(r"  ([a-z]+(?: [a-z]+)?)", line)[1] for line in lines]
    pages = {command: output(*command.split(), "--help").partition("\nOptions:\n")[2] for command in commands}
    return {command: re.findall(r"^  (?:-., )?(--\S+)", page, re.MULTILINE) for command, page in pages.items()}
