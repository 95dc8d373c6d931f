"""A store of a year: finding among 100,000 XPs, and 1,000 XPs that name one large file."""

import json
import os
import shutil

from gridlib.experiment.core import digest_of

from .subject import Subject, duration

SIZE = 100_000
COUNT_READS = """
    import os, sys

    def note(event, arguments):
        if event == "open" and str(arguments[0]).endswith("large.bin"):
            os.write(reads, b".")

    reads = os.open(os.environ["READS"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    sys.addaudithook(note)
"""


def find(folder, options):
    """One XP really runs. The others are its copies, with another `x` and another loss."""
    (ours := Subject(folder)).grid("launcher(x=0)")
    ours.measure(ours.command("grid", "g"))
    (first,) = (ours.store / "xps").iterdir()
    record = json.loads((first / ".xp.json").read_text())
    sigs = {first.name: 0}
    for x in range(1, 2 * SIZE):
        if len(sigs) < SIZE:
            sigs.setdefault(digest_of([["x", x]])[:8], x)
    for sig, x in list(sigs.items())[1:]:
        copy = first.with_name(sig)
        (copy / "attempts").mkdir(parents=True)
        for name in ("attempts/1.json", "attempts/1.code.json"):
            shutil.copyfile(first / name, copy / name)
        own = {"sig": sig, "argv": [f"--x={x}"], "delta": [["x", x]]}
        (copy / ".xp.json").write_text(json.dumps(record | own | {"config": {"x": x, "lr": 0.1}}))
        ours.write_history(copy, [{"train": {"loss": x / SIZE}}])
        (ours.store / "grids/g" / sig).symlink_to(f"../../xps/{sig}")
    ours.measure(ours.command("tag", "paper", "x<100"))
    status = ours.measure(ours.command("status", "g"), 3)
    for patterns in ([], ["x=77"], ["tag=paper"], ["train.loss<0.001"]):
        found = ours.measure(ours.command("find", *patterns), 3)
        title = ours.printed.partition("\n")[0].partition(", all")[0].removeprefix("Found: ")
        ratio = f"{found.seconds / status.seconds:.2f}× the time"
        work = f"`{' '.join(['find', *patterns])}` among 100,000: {title}"
        yield work, f"their `status` {status}", str(found), ratio


def data(folder, options):
    ours = Subject(folder)
    ours.write("../hooks/sitecustomize.py", COUNT_READS)
    ours.env |= {"PYTHONPATH": str(folder / "hooks"), "READS": str(folder / "reads")}
    train = (ours.root / "lab/train.py").read_text()
    ours.write("lab/train.py", train.replace('"--lr", type=float, default=0.1', '"--data"'))
    with (folder / "large.bin").open("wb") as file:
        file.writelines(os.urandom(1 << 20) for _ in range(1000))
    seconds = []
    for name in ("none.bin", "large.bin"):
        ours.reset()
        ours.grid(f"for x in range(1000): launcher(x=x, data={str(folder / name)!r})")
        launch = ours.measure(ours.command("grid", "g", "--workers", "2"))
        seconds.append((launch.seconds, ours.measure(ours.command("status", "g"), 5).seconds))
    reads = (folder / "reads").stat().st_size
    for part, work in enumerate(("1,000 XPs that name a file of 1 GB, locally", "Their table")):
        without, named = (own[part] for own in seconds)
        ours_text = f"{duration(named)}; the file was opened {reads}× in all"
        yield (
            work,
            f"with no such file {duration(without)}",
            ours_text,
            f"{named / without:.2f}× the time",
        )
