def explorer(launcher):
    race = launcher.bind(seed=3).race("valid.loss", steps=4, first=2, pause=True)
    for x in [5, 2, 1, 3, 4]:
        race(x=x)
