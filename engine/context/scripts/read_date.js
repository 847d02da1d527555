// Reads a timestamp in seconds or milliseconds, or a written date. One without an offset is in `zone`.
(written, zone) => {
  const text = String(written ?? "").trim();
  const number = text === "" ? NaN : Number(text);
  if (Number.isFinite(number)) {
    return DateTime.fromMillis(Math.round(Math.abs(number) < 1e11 ? number * 1000 : number), { zone });
  }
  for (const read of [DateTime.fromISO, DateTime.fromSQL, DateTime.fromRFC2822]) {
    const date = read(text, { zone, setZone: true });
    if (date.isValid) return date;
  }
  return read_loosely(text, zone);
};
