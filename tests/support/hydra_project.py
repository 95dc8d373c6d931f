"""A Hydra config, and a project around it as it would be written for Dora."""

CONFIGS = {
    "config.yaml": """
        defaults: [_self_, {dset: a}, {model: small}, {model/lm/scale: s}]
        n: 1
        z: 2
        name: x
        path: ${name}/d
        lst: [1, "${n}"]
        opt: {lr: 0.1, b: {c: 1}}
        none: null
        workers: 1
        leak: ${workers}
        dora: {exclude: [workers, "opt.b.*"], dir: outputs}
        slurm: {mem_per_gpu: 2, cpus_per_gpu: 1, partition: main, setup: ["export LAB_A=${name}"]}
    """,
    "dset/a.yaml": "k: 1",
    "dset/b.yaml": "k: 2\nj: 3",
    "model/small.yaml": "w: 1",
    "model/big.yaml": "w: 2",
    "model/lm/scale/s.yaml": "d: 1",
    "model/lm/scale/l.yaml": "d: 2",
    "solver/x.yaml": '# @package _global_\nn: 5\nextra: {q: 1, a: "${n}"}',
}

TRAIN = """
    import json, os, time
    import dora
    from dora import get_xp, hydra_main

    @hydra_main(config_name="config", config_path="../conf", version_base="1.1")
    def main(cfg):
        xp = get_xp()
        event = {"event": "start", "x": cfg.n, "cwd": os.getcwd(), "pid": os.getpid()}
        with open(dora.git_save.to_absolute_path("../events.jsonl"), "a") as file:
            file.write(json.dumps(event | {"env": os.environ.get("LAB_A")}) + "\\n")
        xp.link.load()
        xp.link.push_metrics({"train": {"loss": cfg.n}})
        while cfg.name == "wait" and not os.path.exists(dora.to_absolute_path("../gate")):
            time.sleep(0.05)
        if cfg.name == "raise" and not os.path.exists(dora.to_absolute_path("../mended")):
            raise ValueError("bad luck")

    if __name__ == "__main__":
        main()
"""


def write_dora_project(project):
    for name, text in CONFIGS.items():
        project.write(f"conf/{name}", text)
    project.write("lab/train.py", TRAIN)
    project.env["PYTHONWARNINGS"] = "ignore"


def dora_grid(project, body, name="g"):
    project.grid(body, name)
    project.edit("from gridlib", "from dora", f"lab/grids/{name}.py")
