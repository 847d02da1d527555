// A date in one of the many forms that only `Date.parse` knows. One without an offset is in `zone`.
// It takes February 30 for a day in March and "Order 12" for December 2001, so its result is held against the text.
(text, zone) => {
  const refuse = (reason = "") => {
    throw new Error(`${JSON.stringify(text.slice(0, 100))} is not a date${reason}`);
  };
  if (text.length > 200 || Number.isNaN(Date.parse(text))) refuse();
  const offset = /(?<![a-z])(Z|GMT|UTC?|[ECMP][SD]T)(?![a-z])( ?[+-][\d:]+)?|(?<=:\d\d(\.\d+)? *([ap]m *)?)[+-][\d:]+/gi;
  const bare = text.replace(/\(.*\)/, " ");
  const local = bare.replace(offset, " ");
  const [time = ""] = local.match(/\d+:\d\d?(:\d\d?(\.\d+)?)?/) ?? [];
  const read = DateTime.fromMillis(Date.parse(local), { zone: "system" });
  const { year, month, day } = time.startsWith("24") ? read.minus({ days: 1 }) : read;

  const written = (local.replace(time, " ").match(/\d+/g) ?? []).map(Number);
  const namesMonth = /(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)/i.test(local);
  const isWholeMonth = written.length === (namesMonth ? 1 : 2) && written.includes(year);
  const expected = [year, ...(namesMonth ? [] : [month]), ...(isWholeMonth ? [] : [day])];
  const inOrder = (numbers) => String(numbers.map((number) => number % 100).sort());
  if (inOrder(written) !== inOrder(expected)) refuse(": it names no day of a year that exists");
  if (/(?<![\d.])\d\d?\. ?\d\d?\. ?\d/.test(local) && day !== month) {
    refuse(" that can be read in only one way: its day and month could be swapped");
  }
  return local === bare ? read.setZone(zone, { keepLocalTime: true }) : DateTime.fromMillis(Date.parse(text), { zone });
};
