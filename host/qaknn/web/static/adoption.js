// How to begin in a bare site, and adopting the Wi-Fi networks that are already in the building as its APs.

import { byId, dropdown, onClick, setOptions, setText, showButtons, withoutBackticks } from "./dom.js";
import { send } from "./server.js";
import { isBare, isBusy, isLoaded, now, site } from "./state.js";

const listenerChoice = dropdown("adopter");

let isOpen = false; // the user has come to the card, and is not done with it
let hasListened = false; // since then
let hadAps = false;

export function showAdoption() {
  const { adoption, adopters } = now;
  const { lacks_aps: lacksAps } = site;
  const running = Boolean(adoption?.running);
  const wasUndone = lacksAps && hadAps;
  hadAps = !lacksAps;
  hasListened = running || (hasListened && !wasUndone);
  isOpen ||= running;
  byId("welcome").hidden = isOpen || !isBare();
  byId("adoption").hidden = !(isOpen || (lacksAps && !isBare())) || isBusy();
  setOptions(listenerChoice, adopters, (name) => `Listen with ${name}`);
  listenerChoice.hidden = running || adopters.length < 2;
  const invitation = `The building's Wi-Fi networks will do. Take the WSTA (${listenerChoice.value}) to the middle of the site.`;
  setText("adoption-title", lacksAps ? "The site has no APs yet" : "The building's APs");
  setText("adoption-note", (hasListened && adoption && withoutBackticks(adoption.note)) || invitation);
  setText("adopt", hasListened && !lacksAps ? "Listen from another spot" : "Use the building's APs");
  byId("adoption-progress").hidden = !running;
  showButtons({ adopt: !running, "stop-adopting": running, "end-adoption": !running && (!lacksAps || isBare()) });
}

onClick("adopt", async () => {
  isOpen = true;
  if (await send("adopt", { wsta: listenerChoice.value })) hasListened = true;
});
onClick("stop-adopting", () => send("stop-adopting"));
onClick("end-adoption", () => {
  isOpen = false;
  hasListened = false;
  showAdoption();
});
onClick("open-adoption", open);
onClick("choose-wifi", open);

function open() {
  if (!isLoaded()) return;
  isOpen = true;
  showAdoption();
  byId("adopt").focus();
}
