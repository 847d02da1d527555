// Date & Time 1, whose formats are written in the tokens of Moment.js. Dates are in UTC unless a zone is named.
(parameters) => {
  const { action, value, operation, duration, timeUnit } = parameters;
  const toFormat = parameters.toFormat || (parameters.custom ? "YYYY-MM-DD[T]HH:mm:ssZ" : "MM/DD/YYYY");
  const { fromFormat } = parameters.options ?? {};
  const { fromTimezone, toTimezone } = action === "calculate" ? {} : parameters.options ?? {};

  const inLuxon = {
    YYYY: "yyyy", YY: "yy", Y: "y", yyyy: "yyyy", GGGG: "kkkk", gggg: "iiii", Q: "q",
    MMMM: "MMMM", MMM: "MMM", MM: "MM", M: "M", WW: "WW", W: "W", ww: "nn", w: "n",
    DDDD: "ooo", DDD: "o", DD: "dd", D: "d", dddd: "cccc", ddd: "ccc", E: "c",
    HH: "HH", H: "H", hh: "hh", h: "h", mm: "mm", m: "m", ss: "ss", s: "s", SSS: "SSS", SS: "uu", S: "uuu",
    A: "a", ZZ: "ZZZ", Z: "ZZ", X: "X", x: "x",
    LTS: "h:mm:ss a", LT: "h:mm a", L: "MM/dd/yyyy", LL: "MMMM d, yyyy", LLL: "MMMM d, yyyy h:mm a",
    LLLL: "cccc, MMMM d, yyyy h:mm a", l: "M/d/yyyy", ll: "MMM d, yyyy", lll: "MMM d, yyyy h:mm a",
    llll: "ccc, MMM d, yyyy h:mm a",
  };
  const computed = {
    Do: ({ day }) => day + (day >= 11 && day <= 13 ? "th" : ["th", "st", "nd", "rd"][day % 10] ?? "th"),
    dd: (date) => date.toFormat("ccc").slice(0, 2),
    d: (date) => date.weekday % 7,
    e: (date) => date.weekday % 7,
    kk: (date) => String(date.hour || 24).padStart(2, "0"),
    k: (date) => date.hour || 24,
    a: (date) => date.toFormat("a").toLowerCase(),
    z: (date) => (toTimezone || fromTimezone ? date.toFormat("ZZZZ") : ""),
  };
  const names = Object.keys({ ...inLuxon, ...computed }).sort((a, b) => b.length - a.length);
  const token = new RegExp(`\\[([^\\[\\]]*)\\]|${names.join("|")}|[A-Za-z]`, "g");

  const write = (date) =>
    toFormat.replace(token, (found, literal) =>
      literal ?? computed[found]?.(date) ?? (inLuxon[found] ? date.toFormat(inLuxon[found]) : found));

  const read = (zone) => {
    if (!fromFormat) return read_date(value, zone);
    if (fromFormat === "X" || fromFormat === "x") {
      return DateTime.fromMillis(Number(value) * (fromFormat === "X" ? 1000 : 1), { zone });
    }
    // Reading is lenient: a leading zero may be missing, and one separator stands for any other.
    const lenient = { ...inLuxon, MM: "M", DD: "d", HH: "H", hh: "h", a: "a" };
    const plain = (text) => text.trim().replace(/[./]/g, "-");
    const inTokens = (tokens) => plain(fromFormat).replace(token, (found, literal) => tokens[found] ?? `'${literal ?? found}'`);
    const date = DateTime.fromFormat(plain(String(value)), inTokens(inLuxon), { zone });
    return date.isValid ? date : DateTime.fromFormat(plain(String(value)), inTokens(lenient), { zone });
  };

  const date = read(fromTimezone || (toTimezone ? "default" : "utc"));
  const zoned = date.setZone(toTimezone || (fromTimezone ? "default" : "utc"));
  if (!zoned.isValid) throw new Error(`the date is not valid: ${zoned.invalidExplanation ?? zoned.invalidReason}`);
  if (action !== "calculate") return write(zoned);
  return zoned.plus({ [timeUnit]: operation === "subtract" ? -duration : Number(duration) }).toISO();
};
