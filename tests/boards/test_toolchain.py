"""The real esptool and mpremote, against boards as slow as real ones."""

import pytest

from qaknn.boards import esptool, firmware, mpremote, repl, toolchain
from qaknn.boards.chips import CHIPS
from qaknn.core.errors import BoardError
from tests.fakes import terminal
from tests.fakes.bootloader import image_bytes
from tests.helpers import write

SPEED = 4


@pytest.fixture
def program(tmp_path):
    """Stands for the firmware, and is quick to copy."""
    main = write(tmp_path / "main.py", "print('started', 6 * 7, 'ready')\n")
    return [firmware.compiled("ap")[0], main]


@pytest.fixture
def started(monkeypatch):
    """The tools that have been started."""
    names = []
    run = toolchain.run
    monkeypatch.setattr(toolchain, "run", lambda *a, **k: names.append(a[0]) or run(*a, **k))
    return names


def names_on(board):
    return {path.name for path in board.files.iterdir()}


@pytest.mark.parametrize("name", CHIPS)
def test_a_blank_board_of_each_chip_is_flashed(new_board, tmp_path, program, started, name):
    board = new_board(name, native_usb=name not in ("esp8266", "esp32"))
    port = board.port
    chip, mac = esptool.detect(port)
    assert (chip, mac) == (CHIPS[name], board.sdk.mac)
    image = write(tmp_path / "image.bin", image_bytes(name))
    esptool.write_image(port, chip, image, chip.flash_modes[0])
    assert board.bootloader.offset == (0x1000 if name == "esp32" else 0)
    assert board.bootloader.flash[0x100:] == image_bytes(name)[0x100:]
    assert repl.interrupt(port, 30)
    assert repl.mpy_version(port) == firmware.mpy_version("ap") == 6
    mpremote.upload(port, program, "{}")
    assert repl.restart(port, r"started (\d+) ready", 30)[1] == "42"
    assert [tool for tool in started if tool != "mpy-cross"] == ["esptool", "esptool", "mpremote"]
    assert (board.port != port) == (name == "esp32s3")


@pytest.mark.parametrize(("name", "megabytes"), [("esp8266", 0.5), ("esp8266", 1), ("esp32c3", 2)])
def test_too_small_a_flash_is_refused_before_anything_is_erased(new_board, site, name, megabytes):
    board = new_board(name)
    board.bootloader.fit_flash(megabytes)
    done = terminal.run("flash", site.path, "ap", 1, "--port", board.port, "--yes", ok=False)
    assert f"has {megabytes} MB of flash" in done.stderr
    assert board.bootloader.erases == 0


@pytest.mark.parametrize(("megabytes", "code"), [(2, 3), (16, 4)])  # codes of 2 and 4 MB
def test_an_esp8266_is_told_of_no_more_than_four_megabytes(new_board, image, megabytes, code):
    board = new_board()
    board.bootloader.fit_flash(megabytes)
    esptool.write_image(board.port, esptool.detect(board.port)[0], image, "dio")
    assert board.bootloader.flash[3] >> 4 == code


def test_an_s3_is_followed_into_its_bootloader(new_board, program):
    board = new_board("esp32s3", native_usb=True)
    board.install(program, {})
    port = board.port
    assert esptool.detect(port)[1] == board.sdk.mac
    assert board.port != port


def test_a_chip_that_we_do_not_take_is_named(new_board):
    board = new_board("esp32c6")
    board.bootloader.chip_id = 16
    with pytest.raises(BoardError, match=r"is an ESP32-H2\. Plug in one of these: ESP8266, "):
        esptool.detect(board.port)


def test_interrupting_waits_for_a_board_that_was_just_reset_and_changes_no_file(board):
    before = names_on(board)
    board.uart.speed = SPEED
    board.power_off()  # as esptool leaves it: the reset comes with the first byte
    assert repl.interrupt(board.port, 30)
    assert names_on(board) == before


def test_a_blank_board_is_given_up_on(new_board):
    assert not repl.interrupt(new_board().port, 0.3)


def test_an_upload_waits_for_the_board_and_removes_only_what_is_ours(board, program):
    theirs = {"robot.py", "driver.mpy", "table.bin", "boot.py"}
    for name in (*theirs, f"{program[0].stem}.py"):
        write(board.files / name, "")
    board.uart.speed = SPEED
    board.power_off()
    mpremote.upload(board.port, program, "{}")
    theirs.add(f"{program[0].stem}_1.py")  # under its own name it would hide ours
    assert names_on(board) == {
        *theirs,
        program[0].name,
        "main.py",
        "config.json",
        mpremote.MANIFEST,
    }


def test_firmware_that_was_not_compiled_does_not_hide_the_new(new_board, program):
    board = new_board()
    board.install([], {})
    (board.files / mpremote.MANIFEST).unlink()
    write(board.files / f"{program[0].stem}.py", "")
    mpremote.upload(board.port, program, "{}")
    assert names_on(board) == {
        program[0].name,
        "main.py",
        "config.json",
        mpremote.MANIFEST,
    }


def test_a_broken_upload_is_tried_again_and_the_user_s_main_is_kept(
    new_board, program, monkeypatch, caplog
):
    board = new_board()
    board.install(program, {})
    write(board.files / "main.py", "mine = 2")
    write(board.files / "main_1.py", "mine = 1")
    run = toolchain.run

    def reset_instead(*_, timeout_s):
        monkeypatch.setattr(toolchain, "run", run)
        board.reset()
        return False, ""

    monkeypatch.setattr(toolchain, "run", reset_instead)
    monkeypatch.setattr(mpremote, "_UPLOAD_PAUSES_S", (0, 0))
    mpremote.upload(board.port, program, "{}")
    kept = [(board.files / name).read_text() for name in ("main_1.py", "main_2.py", "main.py")]
    assert kept == ["mine = 1", "mine = 2", program[-1].read_text()]
    assert "main_2.py" in caplog.text
