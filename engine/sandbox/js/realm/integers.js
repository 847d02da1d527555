// JavaScript rounds an integer above 2^53, such as an id of 19 digits. Code sees the rounded number, as it does in n8n,
// and where that number comes out of an expression it gets its digits back.

const { parse, rawJSON } = /** @type {any} */ (JSON);
const MAY_HOLD_ONE = /[:,[]-?\d{16,}[,\]}]/;
const PRINTED = /\d(?:\.\d+)?e\+\d+|\d{16,}/g;
const AMBIGUOUS = Symbol();

// For an object or array that was parsed, the digits of its long integers by key.
const digitsIn = new WeakMap();
// For a draft that is unchanged, what it is a draft of.
const originals = new WeakMap();
let anyParsed = false;
// The digits of what the running expression has read, by how the rounded number prints. Neither has a sign.
let read;

export function parseKeepingDigits(text) {
  if (!MAY_HOLD_ONE.test(text)) return parse(text);
  anyParsed = true;
  return parse(text, noteDigits);
}

/** @this {object} */
function noteDigits(key, value, { source }) {
  if (isLong(value) && /^-?\d+$/.test(source)) digitsIn.set(this, (digitsIn.get(this) ?? new Map()).set(key, source));
  return value;
}

export function noteDraft(draft, original) {
  if (anyParsed) originals.set(draft, original);
}

export function noteChange(draft) {
  originals.delete(draft);
}

export function noteRead(original, key) {
  const digits = anyParsed && read && digitsIn.get(original)?.get(String(key))?.replace("-", "");
  if (!digits) return;
  const printed = String(Number(digits));
  read.set(printed, (read.get(printed) ?? digits) === digits ? digits : AMBIGUOUS);
}

export function forgetReads() {
  if (read?.size !== 0) read = new Map();
}

export function withDigits(text) {
  if (!read?.size) return text;
  return text.replace(PRINTED, (printed) => {
    const digits = read.get(printed) ?? printed;
    if (digits !== AMBIGUOUS) return digits;
    throw new Error(
      `JavaScript rounds several integers to ${printed}: give each a {{ }} of its own, or pass their list whole`,
    );
  });
}

/** What `JSON.stringify` is to write for `holder[key]`. */
export function withDigitsAt(holder, key, value) {
  if (!read?.size) return value;
  if (originals.has(holder)) {
    const digits = digitsIn.get(originals.get(holder))?.get(key);
    return digits ? rawJSON(digits) : value;
  }
  return typeof value === "string" ? withDigits(value) : isLong(value) ? rawJSON(withDigits(String(value))) : value;
}

function isLong(value) {
  return Number.isInteger(value) && !Number.isSafeInteger(value);
}
