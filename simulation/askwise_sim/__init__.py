"""Simulated worlds, rollouts and navigation metrics."""

import lazy_loader

# Names are imported when they are first used, so that the command can list the worlds' options quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
