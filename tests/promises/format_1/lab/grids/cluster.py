from gridlib import Explorer

@Explorer
def explorer(launcher):
    launcher(x=1)
    launcher(x=2, fails=True)
    launcher.slurm(sbatch={"hold": True})(x=3)
