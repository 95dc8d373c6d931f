from ..train import parsed as main


def explorer(launcher):
    launcher(batch_size=8, amp=False)
    launcher(rate=2)
