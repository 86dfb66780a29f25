"""Prints, as JSON, how long the stencil example's main function takes."""

import json
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "examples"))
import stencil

start = time.perf_counter()
stencil.main(200)
if stencil.comm.rank == 0:
    print(json.dumps({"seconds": time.perf_counter() - start}))
