// What every view reads: the site, the latest news from the server, and the floor on show.

export const state = { site: null, now: null, floor: null };

export const isOnFloor = (item) => item.floor === null || item.floor === state.floor;

export const named = (kind, name) => state.site[kind].find((item) => item.name === name);

export const planHere = () => state.site.plans.find((plan) => isOnFloor(plan) && plan.aspect);

export function floors() {
  const { aps, rps, zones, plans } = state.site;
  const used = [...aps, ...rps, ...zones, ...plans].map((item) => item.floor);
  return [...new Set([...used, state.floor])]
    .filter((floor) => floor !== null)
    .sort((a, b) => String(a).localeCompare(b, undefined, { numeric: true }));
}
