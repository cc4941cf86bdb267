// What every view shows: the site's name, its mistakes and warnings, and Undo.

import { byId, counted, html, onClick, setChildren, setNotice, setText } from "./dom.js";
import { edit } from "./server.js";
import { isBusy, now, site } from "./state.js";

const undoButton = byId("undo", HTMLButtonElement);

export let isUndoOfferedInLive = false; // Live offers Undo only for what was done there

/** @param {boolean} isOffered */
export function offerUndoInLive(isOffered) {
  isUndoOfferedInLive = isOffered;
}

/** @param {boolean} isLive */
export function showNotices(isLive) {
  setText("site-name", site.name);
  setText("title", `${site.name} – qaknn`);
  byId("simulated").hidden = !now.simulated;
  setNotice("mistake", now.mistake);
  setNotice("undo", now.undo && (!isLive || isUndoOfferedInLive) ? `Undo ${now.undo}` : "");
  undoButton.disabled = isBusy();
  byId("warnings").hidden = !site.warnings.length;
  setText("warning-count", `${counted(site.warnings.length, "warning")} about the site`);
  setChildren(
    byId("warning-list"),
    site.warnings.map((warning) => html("p", {}, warning)),
  );
  byId("keep-strays").hidden = !site.strays.keep;
  byId("drop-strays").hidden = !site.strays.drop;
}

onClick("undo", () => {
  offerUndoInLive(false);
  return edit("undo");
});
onClick("keep-strays", () => edit("settle_strays", { scans: "keep" }));
onClick("drop-strays", () => edit("settle_strays", { scans: "drop" }));
byId("warnings", HTMLDetailsElement).open = matchMedia("(min-width: 721px)").matches; // on a phone they hide Capture
