from ..train import use


def explorer(launcher):
    for x in [1, 2.5]:
        model = launcher(x=x, seed=1, scale=1, threads=4) / "model.txt"
        launcher.using(use)(model=model)
