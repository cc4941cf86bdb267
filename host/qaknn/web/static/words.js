// To the methods a receiver is an AP and a tag is a WSTA. The page uses the words that fit the site.

import { setAttributes, setTextOf } from "./dom.js";
import { isTag, now, receivers, site } from "./state.js";

/** @type {Record<string, string>} */
const TAG_WORDS = {
  "an AP": "a receiver",
  "An AP": "A receiver",
  AP: "receiver",
  APs: "receivers",
  WSTA: "tag",
  WSTAs: "tags",
};

/** It is for the page's own sentences, before any user's name goes into them. @param {string} text */
export const inTagWords = (text) =>
  text.replace(/\b([Aa]n AP|APs?|WSTAs?)\b/g, (word) => TAG_WORDS[word] ?? word).replace(/^./, (c) => c.toUpperCase());

export const hasOnlyReceivers = () => receivers().length > 0 && receivers().length === site.aps.length;

/** @param {string} text */
export function inSiteWords(text) {
  if (hasOnlyReceivers()) return inTagWords(text);
  return receivers().length ? inBothWords(text) : text;
}

/** @param {string} text */
const inBothWords = (text) => text.replace(/\b(AP|WSTA)(s?)\b/g, (word) => `${word} or ${TAG_WORDS[word]}`);

const worded = [...document.querySelectorAll("[data-worded]")].map((node) => ({
  node,
  label: node.getAttribute("aria-label"),
  text: node.textContent ?? "",
}));

// Those that index.html has.
export function showSiteWords() {
  document.body.classList.toggle("only-tags", hasOnlyReceivers() && now.wstas.every((fix) => isTag(fix.wsta)));
  for (const { node, label, text } of worded) {
    if (label) setAttributes(node, { "aria-label": inSiteWords(label) });
    else setTextOf(node, inSiteWords(text));
  }
}
