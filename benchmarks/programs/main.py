"""Calls the function that each line of input names, and prints what it gives.

A peer stays alive between measurements, so peers can take turns second by second.
"""

import importlib
import json

while request := input():
    name, arguments = json.loads(request)
    module, function = name.split(".")
    print("answer", json.dumps(getattr(importlib.import_module(module), function)(**arguments)), flush=True)
