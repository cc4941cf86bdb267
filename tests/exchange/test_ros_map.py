import math

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from qaknn.core.errors import QaknnError
from qaknn.evaluation.report.maps import put_plan_under
from qaknn.exchange.ros_map import read_map
from qaknn.store.edits import Editor
from qaknn.store.site import Site
from qaknn.store.transfers import import_survey
from tests.helpers import write

PILLAR_M = (4.5, 2.0)  # from the image's lower left corner, along its sides


def saved_map(folder, yaw=0.0, sheet=(80, 120), image="map.pgm"):
    """A room of 4 by 2 m with a pillar in it, on a sheet that is unknown."""
    greys = np.full(sheet, 205, np.uint8)
    greys[-50:-10, 20:100] = 254
    greys[-43:-37, 87:93] = 0
    folder.mkdir(exist_ok=True)
    Image.fromarray(greys).save(folder / image)
    text = f"image: {image}\nresolution: 5e-2\norigin: [-3, 7.5, {yaw}]\nfree_thresh: 0.25\n"
    return write(folder / "map.yaml", text)


def stored_pillar(site):
    ((name, plan),) = site.layout.plans.items()
    with Image.open(site.plans_path / name) as picture:
        greys = np.asarray(picture.convert("L"))
    row, column = np.argwhere(greys < 128).mean(axis=0) + 0.5
    metres = plan.width_m / greys.shape[1]
    return plan.x + metres * column, plan.y + metres * (len(greys) - row)


@pytest.mark.parametrize("yaw", [0, 0.4, math.pi / 2, -2.5])
def test_a_pixel_lands_at_its_true_coordinates(tmp_path, yaw):
    site = import_survey(tmp_path / "new", map_file=saved_map(tmp_path / "maps", yaw)).site
    true = complex(-3, 7.5) + complex(*PILLAR_M) * np.exp(1j * yaw)
    assert stored_pillar(site) == pytest.approx((true.real, true.imag), abs=0.015)


def test_a_yaw_of_nan_is_no_turn(tmp_path):
    assert read_map(saved_map(tmp_path, "-nan")).place == read_map(saved_map(tmp_path)).place


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("yaw", [0, 0.8])
def test_a_map_near_the_limit_lands_there_too(tmp_path, monkeypatch, yaw):
    monkeypatch.setattr("qaknn.exchange.ros_map.MAX_PLAN_SIDE_PX", 30)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 3000)  # above it Pillow warns, and then raises
    path = saved_map(tmp_path / "maps", yaw, sheet=(50, 100))
    site = import_survey(tmp_path / "new", map_file=path).site
    true = complex(-3, 7.5) + complex(*PILLAR_M) * np.exp(1j * yaw)
    assert stored_pillar(site) == pytest.approx((true.real, true.imag), abs=0.07)


def test_the_report_draws_it_there_too(tmp_path):
    site = import_survey(tmp_path / "new", map_file=saved_map(tmp_path)).site
    figure = Figure((2, 2), dpi=100)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 2), ylim=(8, 10), frameon=False)
    put_plan_under(figure, site.layout, None, site.plans_path)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    row, column = (
        np.argwhere(np.asarray(canvas.buffer_rgba())[5:-5, 5:, 0] < 200).mean(axis=0) + 5.5
    )
    drawn_at = axes.transData.inverted().transform((column, 200 - row))
    assert drawn_at == pytest.approx((1.5, 9.5), abs=0.015)


def test_a_sheet_that_is_mostly_unknown_is_cut_to_the_room(tmp_path):
    found = read_map(saved_map(tmp_path, sheet=(2000, 2000), image="map.png"))
    assert (found.place.x, found.place.y, found.place.width_m) == (-2, 8, 4)
    assert found.picture.size == (80, 40)


@pytest.mark.parametrize(
    "settings, pixels, drawn",
    [
        ("free_thresh: 0.25", np.uint8([0, 205, 128, 254]), [0, 205, 205, 255]),
        ("negate: 1", np.uint8([255, 50, 128, 1]), [0, 205, 205, 255]),
        ("mode: scale", np.uint8([0, 205, 128, 254]), [0, 205, 128, 255]),
        ("mode: raw\nnegate: 1", np.uint8([100, 255, 40, 0]), [0, 205, 153, 255]),
        ("", np.uint8([(0, 255), (0, 0), (254, 0), (254, 255)]), [0, 205, 205, 255]),
        ("", np.uint16([3000, 52685, 32768, 65278]), [0, 205, 205, 255]),
    ],
)
def test_every_way_of_saving_is_drawn_alike(tmp_path, settings, pixels, drawn):
    Image.fromarray(pixels[None]).save(tmp_path / "m.png")
    text = f"image: /home/robot/m.png\nresolution: 1\norigin: [0, 0, 0]\n{settings}"
    assert np.asarray(read_map(write(tmp_path / "m.yaml", text)).picture).tolist() == [drawn]


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("map.pgm", "gone.pgm", "gone.pgm, which is not there"),
        ("map.pgm", "map.yaml", "not a whole PGM"),
        ("image", "picture", "not a ROS map"),
        ("]", "", "not valid YAML at line"),
        ("5e-2", "50", "4000 m across"),
        ("5e-2", "0", "resolution must be more than 0"),
        ("7.5", "-nan", "item 2 of origin must be a number"),
        ("0.25", "0", "is unknown"),
    ],
)
def test_a_wrong_map_is_refused_and_makes_no_site(tmp_path, old, new, message):
    path = saved_map(tmp_path)
    text = path.read_text().replace(old, new)
    write(path, text + "occupied_thresh: 1" * (old == "0.25"))
    with pytest.raises(QaknnError, match=message):
        import_survey(tmp_path / "new", map_file=path)
    assert not (tmp_path / "new").exists()


def test_a_map_replaces_the_plan_of_its_floor_and_twice_changes_nothing(tmp_path):
    site = Site.create(tmp_path / "site")
    first, second = saved_map(tmp_path / "a"), saved_map(tmp_path / "b", yaw=1)
    for floor in ("1", "2"):
        assert not import_survey(site, map_file=first, floor=floor).replaced_a_plan
    before = site.layout.plans
    with pytest.raises(QaknnError, match="--floor, from 1, 2"):
        import_survey(site, map_file=second)
    assert import_survey(site, map_file=second, floor=2).replaced_a_plan
    assert not import_survey(site, map_file=second, floor=2).replaced_a_plan
    assert [plan.width_m == 4 for plan in site.layout.plans.values()] == [True, False]
    Editor(site).undo()
    assert site.layout.plans == before


def test_a_drive_and_its_map_go_on_one_floor_in_one_step(tmp_path, small):
    times = list(range(10))
    scans = {"time": times, "hall": [-40 - t for t in times], "desk": [-70 + t for t in times]}
    poses = {"time": times, "x": [t / 4 for t in times], "y": [9] * 10}
    done = import_survey(
        tmp_path / "new", scans, poses=poses, map_file=saved_map(tmp_path), floor="2"
    )
    assert [each.truth.floor for each in done.site.captures()] == [done.plan.floor] == [2]
    Editor(done.site).undo()
    assert not (done.site.captures() or done.site.layout.plans)
    with pytest.raises(QaknnError, match="the survey has no floors"):
        import_survey(small, map_file=saved_map(tmp_path), floor=2)
