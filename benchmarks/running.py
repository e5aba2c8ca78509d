"""How a benchmark's command ends."""

import sys
from collections.abc import Callable
from typing import NoReturn

from askwise import InputError


def run(main: Callable[[], int | None]) -> NoReturn:
    try:
        sys.exit(main())
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
