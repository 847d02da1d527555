// The milliseconds since the epoch that a written date stands for. One without an offset is in `zone`.
(written, zone) => {
  const text = String(written).trim();
  for (const read of [DateTime.fromISO, DateTime.fromHTTP, DateTime.fromRFC2822, DateTime.fromSQL]) {
    const date = read(text, { zone });
    if (date.isValid) return date.toMillis();
  }
  return read_loosely(text, zone).toMillis();
};
