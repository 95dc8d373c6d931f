import pytest

from gridlib import function_main, run_grid
from gridlib.text import one_line
from gridlib.views.terminal import render

from ..support.project import states
from ..support.terminal import Terminal


def test_the_table_is_redrawn_in_place(local):
    local.grid("for x in (1, 2): launcher(x=x, mode='wait')")
    terminal = Terminal(local, "grid", "g")
    assert "all with mode=wait" in terminal.await_text("2 running")
    local.open()
    assert terminal.await_exit() == 0
    assert terminal.text.count("g: 2 XPs") == 1 and "running" not in terminal.text
    assert "2/2 done: 2 completed" in terminal.text and "\x1b[32mcompleted" in terminal.raw


def test_a_thousand_rows_fit_the_screen_with_what_matters_first(local):
    local.grid("launcher(mode='raise')\nfor x in range(999): launcher(x=x, lr=1 / 3, mode='wait')")
    terminal = Terminal(local, "grid", "g", "--workers", 2)
    screen = terminal.await_text("997 pending, 2 running, 1 failed")
    assert "g: 1,000 XPs" in screen and "more rows" in screen
    assert "#0 failed: ValueError: bad luck" in screen
    assert not terminal.screen.has_scrolled
    terminal.process.sendintr()
    assert terminal.await_exit() == 130 and "The jobs go on" in terminal.text
    local.run("cancel", "g")


def test_stages_with_wrapped_names_fit_any_height_and_each_is_mentioned(here):
    first = function_main(name="first")(lambda tag="": None)
    second = function_main(name="second")(lambda tag="": None)

    def explorer(launcher):
        for number in range(6):
            launcher(tag=f"a long tag {number} " * 5)
            launcher.using(second)(tag=f"short{number}")

    table = run_grid(first, explorer, "g", dry_run=True, silent=True)._table()
    for height in range(12, 40):
        text = render(table, 70, height)
        assert len(text.splitlines()) <= height and "first" in text and "second" in text
    assert text == render(table, 70)


def test_a_later_stage_does_not_repeat_an_earlier_heading(here):
    prepare = function_main(name="prepare")(lambda vocab=10, seed=0: None)
    train = function_main(name="train")(lambda data="", lr=0.1: None)

    def explorer(launcher):
        for seed in (1, 2):
            launcher.using(train)(data=launcher(vocab=8000, seed=seed))

    text = str(run_grid(prepare, explorer, "g", dry_run=True, silent=True))
    assert text.count("vocab=8000") == 1 and "seed=2" in text.partition("train")[2]


def test_closing_the_terminal_leaves_the_queue_going(local):
    local.grid("for x in (1, 2): launcher(x=x, mode='wait')")
    terminal = Terminal(local, "grid", "g", "--workers", 1)
    terminal.await_text("1 running")
    terminal.process.close(force=True)
    local.open()
    local.await_states("completed", "completed")


def test_no_color_is_plain_text(local):
    local.grid("import time; time.sleep(1.1); launcher()")  # Long enough for a progress bar.
    terminal = Terminal(local, "grid", "g", env={"NO_COLOR": "1"})
    assert terminal.await_exit() == 0
    assert "completed" in terminal.text and "\x1b" not in terminal.raw


def test_confirm_shows_the_plan_and_obeys_the_answer(local):
    local.grid("launcher(x=1)")
    for answer, status, started in (("n", 1, []), ("y", 0, [1])):
        terminal = Terminal(local, "grid", "g", "--confirm")
        assert "Submit 1 XP" in terminal.await_text("Go ahead?")
        terminal.process.sendline(answer)
        assert (terminal.await_exit(), local.started()) == (status, started)


def test_a_debugger_works_in_run_and_the_grid_counts_the_result(local):
    local.edit('    print(f"hello', '    breakpoint()\n    print(f"hello')
    terminal = Terminal(local, "run", "x=21")
    terminal.await_text("(Pdb)")
    terminal.process.sendline("p 'twice', x * 2")
    terminal.await_text("('twice', 42)")
    terminal.process.sendline("c")
    assert terminal.await_exit() == 0
    local.grid("launcher(x=21)")
    assert states(local.finish()) == ["completed"] and local.started() == [21]


def test_long_work_shows_a_bar_that_is_wiped_and_never_reaches_a_pipe(local):
    local.grid("import time\nfor x in range(3): launcher(x=x); time.sleep(0.6)")
    terminal = Terminal(local, "grid", "g", "--dry-run")
    assert terminal.await_exit() == 0
    assert "Declaring 3" in terminal.raw and "Declaring" not in terminal.text
    assert local.run("grid", "g", "--dry-run").stderr == ""


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("👩\u200d🔬 می\u200cروم", None),
        ("🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f", None),
        ("a\u200db \u202e", r"a\u200db \u202e"),
    ],
)
def test_only_a_joiner_that_joins_something_stays_unseen(text, shown):
    assert one_line(text) == (shown or text)
