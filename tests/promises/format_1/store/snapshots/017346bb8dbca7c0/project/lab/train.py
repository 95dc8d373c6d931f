import math

from gridlib import function_main, get_xp


@function_main
def main(x: int = 0, tag: str = "é", fails: bool = False):
    xp = get_xp()
    xp.link.push_metrics({"train": {"loss": math.nan}})
    xp.link.push_metrics({"train": {"loss": x / 2}, "best": math.inf})
    (xp.folder / "model.txt").write_text(tag)
    print("hello from", x)
    if fails:
        raise ValueError("bad luck")
