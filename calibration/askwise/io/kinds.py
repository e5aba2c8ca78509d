"""Recognising the kinds of file that Askwise does not read or write, so that an error can name the kind."""

import os
import re

from askwise.errors import InputError
from askwise_client.files import check_output_name as check_output_name

_UNPACK = "Unpack it. Of compressed files, only gzip is read."
_UNSAFE = "which is never read, because loading one can run code. Load it yourself, and save it as CSV or JSON Lines."
_KINDS = (
    (rb"PK\x03\x04.{26}[^/]*/(data\.pkl|\.format_version|byteorder)|\x80\x02\x8a\x0a", f"from torch.save, {_UNSAFE}"),
    (rb"PK\x03\x04.{26}\w+\.npy", "a NumPy archive. Rollouts in that form need the name .npz."),
    (rb"PK\x03\x04.{26}mimetype", "an OpenDocument file. Save it as .xlsx or CSV."),
    (rb"PK\x03\x04", f"a zip archive. {_UNPACK}"),
    (rb"\x80[\x02-\x05]", f"a Python pickle, {_UNSAFE}"),
    (rb"BZh\d1AY", f"compressed with bzip2. {_UNPACK}"),
    (rb"\xfd7zXZ\x00", f"compressed with xz. {_UNPACK}"),
    (rb"\x28\xb5\x2f\xfd", f"compressed with zstd. {_UNPACK}"),
    (rb".{257}ustar[\x00 ]", f"a tar archive. {_UNPACK}"),
    (rb"\x93NUMPY", "a single NumPy array, which has no names. Save named columns as CSV, or rollouts as .npz."),
    (rb"\x89HDF", "an HDF5 file. Save it as CSV, Parquet or JSON Lines."),
    (rb"SQLite format 3\x00", "an SQLite database. Export its table as CSV."),
    (rb"\xd0\xcf\x11\xe0", "an old .xls workbook or an encrypted one. Save it as .xlsx or CSV."),
    (rb"PAR1\x15|ARROW1\x00", "a Parquet or Arrow file. It is read as a table, under the name .parquet or .arrow."),
)


def check_is_text(head: bytes, path: str | os.PathLike[str]) -> None:
    """Raise `InputError` if a file's first bytes show a known binary format."""
    for start, kind in _KINDS:
        if re.match(start, head, re.DOTALL):
            raise InputError(f"{path}: is {kind}")
