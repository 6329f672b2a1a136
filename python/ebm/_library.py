"""Declares what the package uses of ebm.h. A test holds each declaration here to that header."""

from ctypes import (
    CDLL,
    CFUNCTYPE,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_float,
    c_int,
    c_size_t,
    c_uint,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

from ebm import errors

PROGRESS = CFUNCTYPE(None, c_void_p, c_char_p, c_uint64, c_uint64)
NOTICE = CFUNCTYPE(None, c_void_p, c_char_p)

# The values of four enums, in order.
FAILURES: dict[str, type[Exception]] = {
    "EBM_OK": errors.Error,
    "EBM_BAD_INPUT": errors.InputError,
    "EBM_BAD_ARGUMENT": errors.ArgumentError,
    "EBM_TOO_LARGE": errors.InputError,
    "EBM_NO_MEMORY": MemoryError,
    "EBM_IO_ERROR": errors.InputError,
    "EBM_INDEX_ERROR": errors.DatabaseError,
    "EBM_MODEL_ERROR": errors.ModelError,
    "EBM_DEVICE_ERROR": errors.DeviceError,
    "EBM_CANCELLED": errors.Error,
    "EBM_NOT_FOUND": errors.NotFoundError,
}
DEVICES = ("cpu", "cuda")
PRECISIONS = (None, "f32", "int8")
FORMATS = ("ghidra", "ida", "binja", "rizin", "csv", "header")


def structure(name: str, /, **fields: Any) -> Any:
    return type(name, (Structure,), {"_fields_": list(fields.items())})


ebm_error = structure("ebm_error", message=c_char * 1024)
ebm_observer = structure("ebm_observer", progress=PROGRESS, notice=NOTICE, user=c_void_p, cancel=c_void_p)
ebm_context_options = structure(
    "ebm_context_options",
    threads=c_uint,
    model=c_char_p,
    observer=ebm_observer,
    sentence=c_int,
    device=c_int,
    precision=c_int,
)
ebm_open_options = structure(
    "ebm_open_options",
    arch=c_char_p,
    has_base=c_bool,
    base=c_uint64,
    functions=c_char_p,
    debug_file=c_char_p,
    member=c_char_p,
    bytes=c_char_p,
    size=c_size_t,
)
ebm_add_options = structure(
    "ebm_add_options",
    library=c_char_p,
    version=c_char_p,
    open=ebm_open_options,
    cpe=c_char_p,
    purl=c_char_p,
)
ebm_fix_options = structure(
    "ebm_fix_options",
    name=c_char_p,
    vulnerable=c_char_p,
    fixed=c_char_p,
    functions=c_char_p,
    open=ebm_open_options,
)
ebm_add_counts = structure("ebm_add_counts", added=c_size_t, present=c_size_t, skipped=c_size_t, functions=c_size_t)
ebm_selection = structure("ebm_selection", library=c_char_p, version=c_char_p, file=c_char_p)

# A letter for the result, and one for each parameter.
TYPES = {"p": c_void_p, "s": c_char_p, "z": c_size_t, "f": c_float, "b": c_bool, "i": c_int, "v": None}
SIGNATURES = {
    "ebm_context_free": "v p",
    "ebm_context_new": "i ppp",
    "ebm_demangle": "s pzs",
    "ebm_diff_free": "v p",
    "ebm_diff_programs": "i ppppp",
    "ebm_diff_rank": "i pp",
    "ebm_diff_rating": "p pz",
    "ebm_embed_program": "i pppp",
    "ebm_embed_program_alone": "i pppp",
    "ebm_embed_text": "i pppzp",
    "ebm_escape": "s pzs",
    "ebm_export": "i pippp",
    "ebm_fix_free": "v p",
    "ebm_fix_learn": "i ppppp",
    "ebm_fixes_free": "v p",
    "ebm_fixes_function_count": "z p",
    "ebm_fixes_keep": "i pp",
    "ebm_fixes_learn": "i pppp",
    "ebm_fixes_open": "i ppsp",
    "ebm_fixes_scan": "i pspppp",
    "ebm_identifier_close": "v p",
    "ebm_identifier_on_unread": "v ppp",
    "ebm_identifier_open": "i ppsp",
    "ebm_identify_path": "i pspfppp",
    "ebm_index_add": "i psppp",
    "ebm_index_close": "v p",
    "ebm_index_list": "i pppp",
    "ebm_index_list_libraries": "i pppp",
    "ebm_index_open": "i ppsbp",
    "ebm_index_relabel": "i pppssp",
    "ebm_index_remove": "i pppp",
    "ebm_json_candidates": "v ppp",
    "ebm_json_functions": "v ppb",
    "ebm_json_matches": "i pppbp",
    "ebm_json_rating": "i pppppbp",
    "ebm_json_variables": "v pp",
    "ebm_match": "i pppfp",
    "ebm_name": "i pppfp",
    "ebm_program_close": "v p",
    "ebm_program_function_count": "z p",
    "ebm_program_open": "i ppspp",
    "ebm_reference_close": "v p",
    "ebm_reference_open": "i ppspp",
    "ebm_results_free": "v p",
    "ebm_scan": "i pspppp",
    "ebm_search": "i pppzp",
    "ebm_vectors_dimensions": "z p",
    "ebm_vectors_free": "v p",
    "ebm_vectors_row": "p pz",
    "ebm_version": "s ",
}


def declare(library: CDLL, signatures: dict[str, str]) -> CDLL:
    """Each call of such a library releases the GIL."""
    for name, signature in signatures.items():
        function = getattr(library, name)
        function.restype, function.argtypes = TYPES[signature[0]], [TYPES[letter] for letter in signature[2:]]
    return library


def find_library() -> str:
    for path in Path(__file__).parent.glob("lib*/libebm.so.*"):
        return str(path)
    raise ImportError(f"{Path(__file__).parent} has no libebm; install ebm as a wheel or with `pip install FOLDER`")


libebm = declare(CDLL(find_library()), SIGNATURES)
libc = declare(CDLL(None), {"open_memstream": "p pp", "ferror": "i p", "fclose": "i p", "free": "v p"})
