"""Gathers the licence of all that a package carries, from the Debian packages that it was built with."""

import re
import shutil
import textwrap
from pathlib import Path

from corpus.system import CorpusError, attempt, run
from package.tree import ROOT, Tree

COMMON_LICENCES = Path("/usr/share/common-licenses")
# Its code is compiled into libebm.
XXHASH = Path("/usr/include/xxhash.h")
NOTICE = """\
ebm {version} has the MIT licence. It carries the software below, which keeps its own licences. Their texts are in the
folder `licences`, under the name of each package.

Capstone 5 is linked into libebm, and so are parts of the packages whose names end in -dev. You may change any of them,
and link libebm again from ebm's source. The others are shared libraries in lib/ebm, which you may replace. They are
Debian's builds, changed only in the names by which they find each other, and in that ICU's tables are left out. Their
source is in these Debian source packages, which are offered wherever this package is.

{packages}

The starter holds no copy of any library's files, only what ebm derives from them, such as names, declarations,
hashes and vectors. The libraries keep their own licences, which include the GPL and LGPL. They are:

{known}
"""


def owners(files: list[Path]) -> list[str]:
    """dpkg knows a file under /usr/lib or under /lib."""
    spellings = {spelling: path for path in files for spelling in (str(path), str(path).removeprefix("/usr"))}
    lines = re.findall(r"^([\w.+:-]+): (/.*)", attempt(["dpkg-query", "--search", *spellings]).stdout, re.MULTILINE)
    if strays := set(files) - {spellings[path] for _, path in lines}:
        raise CorpusError(f"{min(strays)} is of no Debian package, so its licence is not known")
    return sorted({package for package, _ in lines})


def add_licences(tree: Tree, build: Path, bundled: list[Path]) -> str:
    """Returns the source packages, as arguments for `apt-get source`."""
    settings = dict(re.findall(r"^(\w+):\w+=(.+)", (build / "CMakeCache.txt").read_text(), re.MULTILINE))
    static = [XXHASH, *(Path(settings[name]).resolve() for name in ("IBERTY_LIBRARY", "LLVM_DEMANGLE_LIBRARY"))]
    form = "${Package} ${source:Package}=${source:Version}\n"
    sources = dict(map(str.split, run(["dpkg-query", "--show", "-f", form, *owners(bundled + static)]).splitlines()))
    folder = tree.documents / "licences"
    folder.mkdir()
    for package in sources:
        terms = Path("/usr/share/doc", package, "copyright").read_bytes()
        (folder / package).write_bytes(terms)
        # Debian keeps the long texts apart. The LGPL's third version is an addition to the GPL's.
        for common in COMMON_LICENCES.iterdir():
            if bytes(common) in terms or common.name == "GPL-3":
                shutil.copyfile(common, folder / common.name)
    if capstone := settings.get("CAPSTONE_PREFIX"):
        run([ROOT / "tools/get-capstone", capstone])
        shutil.copyfile(Path(capstone, "licence.txt"), folder / "capstone")
    packages = "\n".join(f"  {package:<20}{source}" for package, source in sources.items())
    known = textwrap.fill(", ".join(tree.known), 120, break_on_hyphens=False)
    (tree.documents / "NOTICE").write_text(NOTICE.format(version=tree.version, packages=packages, known=known))
    return "".join(f"{source}\n" for source in sorted(set(sources.values())))
