"""Finding things in the page, and doing what a user does."""

from playwright.sync_api import expect

from tests.helpers import until


def pixels(page, x, y):
    """Where a spot of the paper's room is on the screen."""
    walls = box_of(page, ".walls")
    return walls["x"] + walls["width"] * x / 3.5, walls["y"] + walls["height"] * (1 - y / 3.56)


def box_of(page, selector):
    script = "selector => document.querySelector(selector)?.getBoundingClientRect().toJSON()"
    return until(lambda: page.evaluate(script, selector))


def middle(page, selector):
    box = box_of(page, selector)
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=4)
    page.mouse.up()


def done(page, label):
    expect(page.locator("#undo")).to_have_text(f"Undo {label}")


def answered(page):
    """Waits until the page has the answer to its last change, which is on disk before that."""
    script = "import('./server.js').then(({ watchChanges }) => watchChanges()())"
    until(lambda: page.evaluate(script))


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def double_tap(page, spot, between=lambda: None):
    """250 ms apart as the page sees it, however long `between` waits."""
    page.evaluate("window.tapTime = 1000 * performance.now()")
    page.touchscreen.tap(*spot)
    between()
    page.evaluate("window.tapTime += 250")
    page.touchscreen.tap(*spot)
    page.evaluate("new Promise(requestAnimationFrame).then(() => delete window.tapTime)")


def scans_of(site, rp):
    return sum(map(len, site.snapshot().captures_by_rp[rp]))


def next_rp(page, after=None):
    """The RP that Survey offers, once it is no longer `after`."""
    until(lambda: page.text_content("#target") not in ("", f"Stand at {after}"))
    return page.text_content("#target").removeprefix("Stand at ")
