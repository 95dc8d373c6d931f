from gridlib import command_main

main = command_main("sh lab/fit.sh {sig} {folder}", scrape={"got": "given (.*)"})


def explorer(launcher):
    launcher(lr=0.1, amp=True)
    launcher(lr=1, size=[1, 2])
