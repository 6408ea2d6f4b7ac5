"""Exact, fast likelihoods for models of choice and response time, in JAX.

Names load on first use, so that the engine never loads a table library and `alba --help` never
loads JAX. `__init__.pyi` is the public list.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.3.1"
