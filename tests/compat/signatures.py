"""Prints the signature and name of each case in cases.json, by whichever `dora` is importable."""

import json
import os
import sys

if sys.argv[1] == "gridlib":
    import gridlib.compat

    gridlib.compat.install()
import dora

main = dora.hydra_main("config", os.path.abspath("conf"), version_base="1.1")(lambda cfg: None)
with open("cases.json") as file:
    cases = json.load(file)
for case in cases:
    # One failed comparison spoils all of Dora's later ones, so each gets a process of its own.
    if os.fork() == 0:
        try:
            xp = main.get_xp(main.value_to_argv(case))
            print(json.dumps([xp.sig, main.get_name(xp), xp.argv]), flush=True)
        except Exception:
            print("null", flush=True)
        os._exit(0)
    os.wait()
