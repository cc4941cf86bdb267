"""No edit loses a comment in site.toml, and no comment stands in the way of undo or redo."""

import re
import tomllib

import pytest

from qaknn.core.layout import Plan
from qaknn.store.edits import Editor
from qaknn.store.layout_file import edited
from qaknn.store.site import Site
from tests.helpers import write

LINES = """\
format = 2
[room]
width_m = 4  # c1
depth_m = 4
[aps]  # c2
# c3
A = {x = 0, y = 0}  # c4
B = {x = 4, y = 0}
[rps]
p = {x = 1, y = 1, zone = "desk"}  # c5
"q #" = {x = 2, y = 1}  # c6 it's "here"
[zones]
desk = {polygon = [[0, 0], [2, 0], [2, 2]]}  # c7
sofa = {polygon = [
  [2, 2],  # c8
  # c9
  [4, 2],
  [4, 4],
]}  # c10
[plans]
"p.png" = {width_m = 4}  # c11
"""
TABLES = """\
format = 2
[aps.A]  # c1
x = 0  # c2
y = 0
# c3
[aps.B]
[rps.p]
x = 1  # c4
y = 1
zone = "desk"  # c5
[[zones.desk]]  # c6
polygon = [[0, 0], [2, 0], [2, 2]]  # c7

# c8
[zones.sofa]
polygon = [
  [2, 2],  # c9
  [4, 2],
  [4, 4],  # c10
]
[plans."p.png"]
width_m = 4  # c11
"""
DOTTED = """\
format = 2
aps.A = {x = 0, y = 0}  # c1
aps.B = {}  # c2
plans = {"p.png" = {width_m = 4}}  # c3
[rps]
p.x = 1  # c4
p.y = 1  # c5
[zones]
desk = [  # c6
  {polygon = [[0, 0], [2, 0], [2, 2]]},  # c7
]
sofa.polygon = [  # c8
  [2, 2], [4, 2],  # c9
  [4, 4],
]  # c10
# c11"""
SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]]
EDITS = {
    "rename zone": lambda editor: editor.rename_zone("desk", "study"),
    "rename sofa": lambda editor: editor.rename_zone("sofa", "couch"),
    "rename ap": lambda editor: editor.rename("ap", "A", "hall"),
    "rename rp": lambda editor: editor.rename("rp", "p", "door"),
    "retire": lambda editor: editor.retire_aps(["A"]),
    "add floor": lambda editor: editor.add_floor(1),
    "reshape": lambda editor: editor.reshape_zone("sofa", SQUARE),
    "outline upstairs": lambda editor: editor.change(
        "outlining", {"zones": {"sofa": [{"polygon": SQUARE, "floor": n} for n in (0, 1)]}}
    ),
    "remove zone": lambda editor: editor.remove_zone("desk"),
    "remove rp": lambda editor: editor.remove_rp("p"),
    "carry": lambda editor: editor.move_plan("p.png", Plan(x=1, width_m=8), carry=True),
}


def editor_of(folder, text):
    folder.mkdir()
    write(folder / "site.toml", text)
    return Editor(Site(folder))


def content(text):
    return {section: each for section, each in tomllib.loads(text).items() if section != "format"}


def comments(editor):
    return set(re.findall(r"# (c\d+)", editor.site.layout_text()))


@pytest.mark.parametrize("text", [LINES, TABLES, DOTTED], ids=["lines", "tables", "dotted"])
@pytest.mark.parametrize("edit", EDITS)
def test_every_form_keeps_its_comments_through_an_edit_undo_and_redo(tmp_path, text, edit):
    editor = editor_of(tmp_path / "site", text)
    site = editor.site
    written = comments(editor)
    before = site.layout
    EDITS[edit](editor)
    after = site.layout
    plain = editor_of(tmp_path / "plain", edited("format = 2\n", content(text)))
    EDITS[edit](plain)
    assert (comments(editor), after) == (written, plain.site.layout)
    lines = site.layout_text().split("\n")
    for number in range(1, len(lines), 3):
        typed = [*lines[:number], lines[number] + "  # c99", *lines[number + 1 :]]
        write(site.layout_path, "\n".join(typed))
        for step, layout in [(editor.undo, before), (editor.redo, after)]:
            step()
            assert site.layout == layout
            assert comments(editor) == {*written, "c99"}
        editor = editor_of(tmp_path / str(number), text)
        site = editor.site
        EDITS[edit](editor)


def test_a_comment_stays_beside_its_entry(tmp_path):
    editor = editor_of(tmp_path / "site", LINES)
    for edit in ("rename zone", "rename sofa", "retire", "add floor", "remove rp"):
        EDITS[edit](editor)
    editor.restore_ap("A")
    text = editor.site.layout_text()
    assert re.search(r"\nA = {x = 0.*}  # c4\n", text)
    assert "\nstudy = {polygon = [[0, 0], [2, 0], [2, 2]], floor = 0}  # c7\n" in text
    assert "\ncouch = {polygon = [\n  [2, 2],  # c8\n  # c9\n" in text
    assert '\n# p = {x = 1, y = 1, zone = "study", floor = 0}  # c5\n"q #"' in text


@pytest.mark.parametrize("edit", ["rename ap", "remove rp", "retire", "add floor"])
def test_undo_leaves_the_text_as_if_only_the_comments_had_been_typed(tmp_path, edit):
    def annotated(text):
        return re.sub(r"(?m)^B = .*", r"\g<0>  # new", text).replace("[zones]", "# mine\n[zones]")

    editor = editor_of(tmp_path / "site", LINES)
    EDITS[edit](editor)
    write(editor.site.layout_path, annotated(editor.site.layout_text()))
    editor.undo()
    assert editor.site.layout_text() == annotated(LINES)
