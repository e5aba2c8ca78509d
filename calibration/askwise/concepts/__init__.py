"""Mixtures of concept bottleneck experts: named concepts, an opaque selector and a few readable formulas.

A saved model runs on ONNX Runtime alone. Fitting needs the `concepts` extra, so those names load on first use.
"""

import lazy_loader

from askwise.errors import needs_extra

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = needs_extra("concepts")(_load)
