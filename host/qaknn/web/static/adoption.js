// Adopting the Wi-Fi networks that are already in the building, as the site's APs.

import { isBusy, showButtons } from "./capture.js";
import { byId, plain, setOptions, setText } from "./dom.js";
import { send, state } from "./server.js";

const LAPTOP = "laptop";

let isOpen = false; // the user has come to the card, and is not done with it
let hasListened = false; // since then
let hadAps = false;

export function showAdoption() {
  const { adoption, wstas } = state.now;
  const { lacks_aps: lacksAps } = state.site;
  const running = Boolean(adoption?.running);
  const wasUndone = lacksAps && hadAps;
  hadAps = !lacksAps;
  hasListened = running || (hasListened && !wasUndone);
  isOpen ||= running;
  byId("adoption").hidden = !(isOpen || lacksAps) || isBusy();
  const names = wstas.length ? wstas.map((wsta) => wsta.wsta) : [LAPTOP];
  setOptions(byId("adopter"), names, (name) => `Listen with ${name}`);
  byId("adopter").hidden = running || names.length < 2;
  const invitation = `The building's Wi-Fi networks will do. Take the WSTA (${byId("adopter").value}) to the middle of the site.`;
  setText("adoption-title", lacksAps ? "The site has no APs yet" : "The building's APs");
  setText("adoption-note", (hasListened && adoption && plain(adoption.note)) || invitation);
  setText("adopt", hasListened && !lacksAps ? "Listen from another spot" : "Use the building's APs");
  byId("adoption-progress").hidden = !running;
  showButtons({ "adopt": !running, "stop-adopting": running, "end-adoption": !running && !lacksAps });
}

byId("adopt").onclick = async () => {
  isOpen = true;
  if (await send("adopt", { wsta: byId("adopter").value })) hasListened = true;
};
byId("stop-adopting").onclick = () => send("stop-adopting");
byId("end-adoption").onclick = () => {
  isOpen = false;
  hasListened = false;
  showAdoption();
};
byId("open-adoption").onclick = () => {
  isOpen = true;
  showAdoption();
  byId("adopt").focus();
};
