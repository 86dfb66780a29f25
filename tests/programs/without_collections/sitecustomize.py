"""Turns the garbage collector off, which takes a third of the time to import and unload PyTorch."""

import atexit
import gc

gc.disable()
atexit.register(gc.freeze)
