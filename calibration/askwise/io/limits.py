"""The limits on what the readers accept. Each is above any real file's needs, and docs/formats.md lists them."""

from askwise_client.distribution import MAX_ACTIONS as MAX_ACTIONS

MAX_LINE = 64 << 20  # characters in a line that is read on its own, or in a table's cell
MAX_WHOLE = 4 << 30  # bytes in a file that is held in memory whole: one JSON value, or a table
MAX_NESTING = 128  # levels of JSON; an expression takes two for each of its own
MAX_FRAME_CELLS = 200_000_000  # of a Parquet or Arrow file, in which a repeated value costs no file size
MAX_GAPS = 50_000_000  # cells that a table's rows leave out, which cost memory and no file size

# Large files are real, so what is limited is how far a small one may grow.
FREE_UNPACKED = 128 << 20  # bytes
MAX_UNPACKED_RATIO = 250

MAX_BATTLES = 20_000_000  # formed from per-item scores or rollouts
MAX_RESAMPLES = 100_000  # of a ranking's bootstrap

MAX_EXPRESSION_DEPTH = 50
MAX_EXPRESSION_NODES = 500_000  # in all of a model's expressions
MAX_EXPRESSION_BYTES = 64 << 20  # of a concept model's JSON

MAX_PIXELS = 1 << 26  # in a camera's image
MAX_INPUT_SIDE = 2048  # pixels, of an image as a policy reads it
MAX_FEATURES = 1 << 20  # numbers for one view
MAX_TENSOR = 1 << 28  # numbers in a policy's state, a concept model's input, or a viewpoint's features
MAX_TOKENS = 8192  # in an instruction or a caption
MAX_METRES = 1e9  # from a scene's origin


def size(count: int) -> str:
    """A limit in bytes, for a message."""
    return f"{count / (1 << 30):.4g} GiB" if count >= 1 << 30 else f"{count / (1 << 20):.4g} MiB"
