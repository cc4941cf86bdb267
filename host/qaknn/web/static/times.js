// Times in the browser's zone and language. Like the server's, they are seconds since 1970.

const HOUR_S = 3600;

/** @param {number} time */
const dateOf = (time) => new Date(1000 * time);

/** @param {Intl.DateTimeFormatOptions} options */
function formatter(options) {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (/** @type {number} */ time) => format.format(dateOf(time));
}

export const formatClock = formatter({ timeStyle: "short" });
export const formatDay = formatter({ weekday: "short", day: "numeric", month: "short" });
const formatSecond = formatter({ timeStyle: "medium" });

/** @param {number} time */
export const formatMoment = (time) => `${formatDay(time)}, ${formatSecond(time)}`;

/** By the calendar, since a day on which the clocks change has not 24 hours. @param {Date} day */
const midnight = (day, daysLater = 0) =>
  new Date(day.getFullYear(), day.getMonth(), day.getDate() + daysLater).getTime() / 1000;

/** @param {number} time */
export function formatRecent(time) {
  const today = new Date();
  const day = time >= midnight(today) ? "today" : time >= midnight(today, -1) ? "yesterday" : formatDay(time);
  return `${day} at ${formatClock(time).replace(" ", "\u00a0")}`;
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  if (seconds < 59.5) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** As a date field holds it. */
export function todayAsValue() {
  const today = new Date();
  return new Date(today.getTime() - 60_000 * today.getTimezoneOffset()).toISOString().slice(0, 10);
}

/**
 * It ends no later than now.
 * @param {string} choice @param {string} date The value of a date field. @returns {Period}
 */
export function periodOf(choice, date) {
  const today = new Date();
  const present = Math.ceil(today.getTime() / 1000);
  if (choice === "hour") return { start: present - HOUR_S, end: present };
  if (choice === "week") return { start: midnight(today, -6), end: present };
  const day = choice === "day" && date ? new Date(`${date}T12:00`) : today;
  const daysLater = choice === "yesterday" ? -1 : 0;
  return { start: midnight(day, daysLater), end: Math.min(midnight(day, daysLater + 1), present) };
}
