// Times as people type them, in the browser's zone.

/** @type {Record<string, number>} */
const UNITS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
const AMOUNT =
  /(\d+(?:\.\d+)?) ?(ms|[smhdw])(?:ec(?:ond)?s?|in(?:ute)?s?|(?:ou)?rs?|ays?|eeks?)? ?/g;
const DAY = /^(today|yesterday|\d{4}-\d\d?-\d\d?)(?:[ t](.+))?$/;
const CLOCK = /^(\d\d?):(\d\d)(?::(\d\d)(?:\.(\d+))?)? ?(z|utc|([+-])(\d\d?)(?::?(\d\d))?)?$/;

/**
 * Epoch milliseconds. Throws an Error whose message is for the person who typed it.
 * @param {string} text
 * @param {{end?: boolean}} options With `end`, a day with no time means its last millisecond.
 */
export function readTime(text, { end = false } = {}) {
  const typed = text.trim().toLowerCase().replace(/\s+/g, " ");
  if (typed === "now") return Date.now();
  if (/^\d{12,14}$/.test(typed)) return Number(typed);
  const amounts = [...typed.matchAll(AMOUNT)].map(([, amount, unit]) => +amount * UNITS[unit]);
  if (amounts.length && ["", "ago"].includes(typed.replace(AMOUNT, "")))
    return Math.max(0, Math.round(amounts.reduce((moment, ms) => moment - ms, Date.now())));

  const [, dayText, clockText] = DAY.exec(typed) ?? [];
  const clock = CLOCK.exec(clockText ?? "0:00");
  if (!dayText || !clock)
    throw new Error(`“${text.trim()}” is not a time. Try yesterday, 2h or 2026-12-25 8:20`);
  const [year, month, day] = readDay(dayText);
  if (end && !clockText) return new Date(year, month, day + 1).getTime() - 1;

  const [, hour, minute, second = "0", fraction = "", zone, sign, hours = "0", minutes = "0"] =
    clock;
  if (+hour > 23 || +minute > 59 || +second > 59 || +hours > 23 || +minutes > 59)
    throw new Error(`There is no time ${clockText}`);
  const ms = Number(fraction.padEnd(3, "0").slice(0, 3));
  const offset = (sign === "-" ? -1 : 1) * (+hours * UNITS.h + +minutes * UNITS.m);
  if (zone) return Date.UTC(year, month, day, +hour, +minute, +second, ms) - offset;
  const local = new Date(year, month, day, +hour, +minute, +second, ms);
  if (clockText && (local.getHours() !== +hour || local.getMinutes() !== +minute))
    throw new Error(`There is no ${clockText} on that day here: the clocks went forward`);
  return local.getTime();
}

/**
 * A moment in the browser's zone, to the millisecond.
 * @param {number} ms A whole number.
 */
export function exactTime(ms) {
  const date = new Date(ms);
  const shifted = new Date(ms - date.getTimezoneOffset() * UNITS.m).toISOString().slice(0, -1);
  // When the clocks go back, an hour has no local name of its own.
  const isExact = new Date(shifted).getTime() === ms;
  return (isExact ? shifted : date.toISOString()).replace("T", " ");
}

/**
 * The year, the month from 0, and the day.
 * @param {string} text
 */
function readDay(text) {
  if (text === "today" || text === "yesterday") {
    const date = new Date();
    date.setDate(date.getDate() - (text === "today" ? 0 : 1));
    return [date.getFullYear(), date.getMonth(), date.getDate()];
  }
  const [year, month, day] = text.split("-").map(Number);
  // Date rolls a day that does not exist over into the next month.
  const date = new Date(Date.UTC(year, month - 1, day));
  if (date.getUTCFullYear() !== year || date.getUTCMonth() !== month - 1)
    throw new Error(`There is no date ${text}`);
  return [year, month - 1, day];
}
