from ..train import use


def explorer(launcher):
    race = launcher.bind(seed=2).race("valid.loss", steps=4, first=2)
    for x in [2, 3, 1]:
        race(x=x)
    launcher.using(use)(model=race.best() / "model.txt")
