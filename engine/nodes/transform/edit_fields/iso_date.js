// A written date in ISO 8601, at its own offset. One without an offset is in the workflow's zone.
(written) => {
  const date = read_date(written, "default");
  if (!date.isValid) throw new Error(`${JSON.stringify(written.slice(0, 100))} is not a date`);
  return date.toISO();
};
