"""Measure a ship's heading and speed with one camera.

The public names are listed in `__init__.pyi`. Each is imported on first use, so that starting up stays quick.
"""

import importlib

import lazy_loader

# A package's first import binds its name here. Doing that now, and undoing it, leaves `shiplab.ais` to the function.
importlib.import_module("shiplab.ais")
del globals()["ais"]

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
