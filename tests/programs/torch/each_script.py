"""Runs many scripts with one import of torch, since that is slow.

record SCRIPT...          runs each in a forked process, and prints its process id
outputs INPUTS SCRIPT...  runs each on every list of arguments, and prints what they printed
"""

import contextlib
import gc
import io
import json
import os
import runpy
import sys

import torch


def run(script, arguments):
    sys.argv[:] = [script, *arguments]
    sys.path[0] = os.path.dirname(script)
    sys.modules.pop("other", None)
    sys.modules.pop("other_torch", None)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            runpy.run_path(script, run_name=__name__)
        except Exception as error:
            print("raised", type(error).__name__, error)
    return printed.getvalue()


mode, *scripts = sys.argv[1:]
# The first optimizer imports much more.
torch.optim.SGD([torch.nn.Parameter(torch.ones(1))]).zero_grad()
gc.freeze()
if mode == "outputs":
    inputs = json.loads(scripts.pop(0))
    print(json.dumps([[run(script, arguments) for arguments in inputs] for script in scripts]))
for script in scripts if mode == "record" else []:
    if pid := os.fork():
        print(pid, flush=True)
        os.waitpid(pid, 0)
    else:
        run(script, [])
        os._exit(0)
