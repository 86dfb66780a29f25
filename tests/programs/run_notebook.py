"""Runs the cells of a JSON object in a real kernel, and prints what appears beneath each."""

import json
import os
import sys

import nbclient
import nbformat

with open(sys.argv[1]) as file:
    sources = json.load(file)
notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, sources.values())])
# The further arguments are the kernel's variables.
variables = dict(word.split("=", 1) for word in sys.argv[2:])
client = nbclient.NotebookClient(notebook, timeout=100, allow_errors=True, kernel_name="python3")
client.execute(env={**os.environ, **variables})
print(json.dumps(dict(zip(sources, notebook.cells))))
