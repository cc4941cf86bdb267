from tools.reference import PAGE, reference


def test_the_command_reference_is_up_to_date():
    is_current = PAGE.read_text(encoding="utf-8") == reference()
    assert is_current, "docs/commands.md differs from the commands' help. Run `make docs`."


def test_it_lists_a_shared_option_once_and_an_option_of_one_command_under_that():
    shared, own = reference().split("## Each command")
    assert "For `serve`, `service`:\n\n- `--host IP`: Listen" in shared
    assert "--host" not in own
    move = own.split("### `qaknn edit SITE move ap|receiver|rp NAME [X,Y]`")[1].split("###")[0]
    assert "- `--keep-scans/--survey-anew`: " in move
