// The report: its making, which can be stopped, and then the report itself.

import { byId, plain, setText } from "./dom.js";
import { reach, send, state } from "./server.js";

let making = null; // { request, since }, while the server is at work for this tab

async function make() {
  if (making) return;
  const request = new AbortController();
  making = { request, since: Date.now() };
  show("Making the report", "");
  try {
    const page = await (await reach("report", { signal: request.signal })).text();
    if (page !== byId("report").srcdoc) present(page);
    making = null;
    show(null, "");
  } catch (error) {
    making = null;
    if (request.signal.aborted) show("The report was stopped", "");
    else show("There is no report", plain(error.message));
  }
}

function present(page) {
  byId("report").srcdoc = page;
  URL.revokeObjectURL(byId("save-report").href);
  byId("save-report").href = URL.createObjectURL(new Blob([page], { type: "text/html" }));
}

// With no title, the report shows in place of the card.
function show(title, detail) {
  setText("report-title", title ?? "");
  setText("report-detail", detail);
  byId("report-card").hidden = title === null;
  for (const id of ["report", "save-report"]) byId(id).hidden = title !== null;
  for (const id of ["report-progress", "stop-report"]) byId(id).hidden = !making;
  byId("make-report").hidden = Boolean(making);
}

byId("make-report").onclick = make;
byId("stop-report").onclick = async () => {
  const { request } = making;
  byId("make-report").disabled = true; // or the stop could overtake the next request
  request.abort();
  await send("stop-report");
  byId("make-report").disabled = false;
};

export const report = {
  pickable: [],
  needsMap: () => false,
  enter: make,

  draw() {
    byId("save-report").download = `${state.site.name}.html`;
  },

  update() {
    if (!making) return;
    const seconds = Math.floor((Date.now() - making.since) / 1000);
    setText("report-detail", `${state.now.reporting ?? "Starting"}. ${seconds} s so far.`);
  },
};
