// The report: its making, which can be stopped, and then the report itself.

import { byId, messageOf, onClick, setDisabled, setText, withoutBackticks } from "./dom.js";
import { request, send } from "./server.js";
import { now, site } from "./state.js";

const frame = byId("report", HTMLIFrameElement);
const saveLink = byId("save-report", HTMLAnchorElement);

/** @type {{ controller: AbortController, since: number } | null} */
let making = null; // while the server is at work for this tab

async function make() {
  if (making) return;
  const controller = new AbortController();
  making = { controller, since: Date.now() };
  show("Making the report", "");
  try {
    const page = await (await request("report", { signal: controller.signal })).text();
    if (page !== frame.srcdoc) present(page);
    making = null;
    show(null, "");
  } catch (error) {
    making = null;
    if (controller.signal.aborted) show("The report was stopped", "");
    else show("There is no report", withoutBackticks(messageOf(error)));
  }
}

/** @param {string} page */
function present(page) {
  frame.srcdoc = page;
  URL.revokeObjectURL(saveLink.href);
  saveLink.href = URL.createObjectURL(new Blob([page], { type: "text/html" }));
}

/**
 * With no title, the report shows in place of the card.
 * @param {string | null} title @param {string} detail
 */
function show(title, detail) {
  setText("report-title", title ?? "");
  setText("report-detail", detail);
  byId("report-card").hidden = title === null;
  for (const id of ["report", "save-report"]) byId(id).hidden = title !== null;
  for (const id of ["report-progress", "stop-report"]) byId(id).hidden = !making;
  byId("make-report").hidden = Boolean(making);
}

onClick("make-report", make);
onClick("stop-report", async () => {
  setDisabled("make-report", true); // or the stop could overtake the next request
  making?.controller.abort();
  await send("stop-report");
  setDisabled("make-report", false);
});

/** @type {View} */
export const reportView = {
  needsMap: () => false,
  enter: make,

  draw() {
    saveLink.download = `${site.name}.html`;
  },

  update() {
    if (!making) return;
    const seconds = Math.floor((Date.now() - making.since) / 1000);
    setText("report-detail", `${now.reporting ?? "Starting"}. ${seconds} s so far.`);
  },
};
