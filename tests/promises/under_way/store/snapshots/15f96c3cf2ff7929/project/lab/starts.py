from gridlib import get_xp, to_absolute_path


def note_start():
    with open(to_absolute_path("../starts.txt"), "a") as file:
        file.write(get_xp().sig + "\n")
