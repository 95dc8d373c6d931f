"""Each attempt of one process records the code and the packages that are imported by then."""

import json


def test_a_module_that_takes_the_place_of_another_is_recorded(local):
    local.write("first/helper.py", "")
    local.write("second/helper.py", "")
    local.write("cell.py", "")
    code = """
        import sys, gridlib, pluggy

        main = gridlib.function_main(lambda x=0: print(gridlib.get_xp().folder))
        for x, folder in enumerate(["first", "second"]):
            sys.path.insert(0, folder)
            import helper
            main(x=x)
            del sys.modules["helper"]
        __file__ = "cell.py"  # As IPython's `%run -i` does.
        main(x=2)
    """
    folders = local.python(code).stdout.split()
    files = [next((local.root / folder).rglob("*.code.json")) for folder in folders]
    sources = [json.loads(file.read_text()) for file in files]
    scripts = [[name for name in own["files"] if name.endswith(".py")] for own in sources]
    assert scripts == [["first/helper.py"], ["second/helper.py"], ["cell.py"]]
    assert ["pluggy" in own["packages"] for own in sources] == [True] * 3


def test_a_module_whose_file_cannot_be_placed_fails_no_program(local):
    done = local.python("""
        import os, sys, types, gridlib

        @gridlib.function_main
        def main():
            sys.modules["loose"] = types.ModuleType("loose")
            sys.modules["loose"].__file__ = "loose.py"
            os.mkdir("gone")
            os.chdir("gone")
            os.rmdir("../gone")
            return "trained"

        print(main())
    """)
    assert done.stdout == "trained\n"
