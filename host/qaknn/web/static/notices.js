// What every view shows: the site's name, its mistakes and warnings, and Undo and Redo.

import { byId, counted, html, onClick, setChildren, setDisabled, setNotice, setText } from "./dom.js";
import { edit } from "./server.js";
import { isBusy, now, site, usesTags } from "./state.js";

/** @type {"undo" | "redo" | null} */
export let offeredInLive = null; // Live offers Undo only for what was done there, and then Redo

/** @param {"undo" | "redo" | null} step */
export function offerInLive(step) {
  offeredInLive = step;
}

/** @param {boolean} isLive */
export function showNotices(isLive) {
  setText("site-name", site.name);
  setText("title", `${site.name} – qaknn`);
  byId("tags-link").hidden = !usesTags();
  byId("simulated").hidden = !now.simulated;
  setNotice("mistake", now.mistake);
  setNotice("undo", now.undo && (!isLive || offeredInLive === "undo") ? `Undo ${now.undo}` : "");
  setNotice("redo-step", now.redo && (!isLive || offeredInLive === "redo") ? `Redo ${now.redo}` : "");
  for (const id of ["undo", "redo-step"]) setDisabled(id, isBusy());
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
  offerInLive("redo");
  return edit("undo");
});
onClick("redo-step", () => {
  offerInLive("undo");
  return edit("redo");
});
onClick("keep-strays", () => edit("settle_strays", { scans: "keep" }));
onClick("drop-strays", () => edit("settle_strays", { scans: "drop" }));
byId("warnings", HTMLDetailsElement).open = matchMedia("(min-width: 721px)").matches; // on a phone they hide Capture
