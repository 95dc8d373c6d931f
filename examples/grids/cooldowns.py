"""One trunk at a constant learning rate, and a cool-down from each of its checkpoints.

To see them: gridlib plot cooldowns -m valid.loss --ylim 0.05 0.3
"""

from ..descent import descend


def explorer(launcher):
    trunk = launcher.using(descend)(steps=800)
    for step in (200, 400, 600, 800):
        launcher.branch(trunk.at(step))(steps=step + step // 4, cooldown=step // 4)
