"""Names the functions of stripped binaries by finding them in known code.

Each function does the job of the command with its name, and returns that command's JSON lines as `ebm.records`.
"""

from ebm import records
from ebm._call import Binary, Input, Settings
from ebm._fixes import keep_fix, scan
from ebm._index import Index
from ebm._jobs import demangle, diff, embed, embed_text, export, functions, identify, match, name, search, variables
from ebm._library import libebm as _libebm
from ebm.errors import ArgumentError, DatabaseError, DeviceError, Error, InputError, ModelError, NotFoundError, Notice

__version__: str = _libebm.ebm_version().decode()
__all__ = [
    "ArgumentError",
    "Binary",
    "DatabaseError",
    "DeviceError",
    "Error",
    "Index",
    "Input",
    "InputError",
    "ModelError",
    "NotFoundError",
    "Notice",
    "Settings",
    "demangle",
    "diff",
    "embed",
    "embed_text",
    "export",
    "functions",
    "identify",
    "keep_fix",
    "match",
    "name",
    "records",
    "scan",
    "search",
    "variables",
]
