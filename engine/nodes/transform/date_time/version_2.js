// One operation of Date & Time 2. A date without an offset is in UTC, and results are in the workflow's zone.
// `dates` names the parameters that held a Luxon date rather than text: those keep their own zone.
(parameters, dates, now) => {
  const options = parameters.options ?? {};
  const valid = (date) => {
    if (!date.isValid) throw new Error(`the date is not valid: ${date.invalidExplanation ?? date.invalidReason}`);
    return date;
  };
  const local = (name) => {
    const date = valid(read_date(parameters[name], "utc"));
    const converted = date.setZone("default");
    return dates.includes(name) && converted.offset !== date.offset ? date : converted;
  };
  const amount = () => ({ [parameters.timeUnit ?? "days"]: parameters.duration ?? 0 });

  switch (parameters.operation) {
    case "getCurrentDate": {
      const date = valid(DateTime.fromMillis(now, { zone: options.timezone || "default" }));
      return (parameters.includeTime === false ? date.startOf("day") : date).toISO();
    }
    case "addToDate":
      return valid(local("magnitude").plus(amount())).toISO();
    case "subtractFromDate":
      return valid(local("magnitude").minus(amount())).toISO();
    case "formatDate": {
      const { date: written, format, customFormat } = parameters;
      if (written === null) return null;
      const pattern = format === "custom" ? customFormat : format;
      if (dates.includes("date")) return local("date").toFormat(pattern);
      const date = options.fromFormat
        ? valid(DateTime.fromFormat(String(written), options.fromFormat, { setZone: true }))
        : valid(read_date(written, "utc"));
      if (options.timezone) return date.setZone("default").toFormat(pattern);
      // As in n8n, only an offset east of UTC is kept.
      return (String(written).includes("+") ? date : date.toUTC()).toFormat(pattern);
    }
    case "roundDate": {
      const { mode, toNearest, to } = parameters;
      const date = local("date");
      return (mode === "roundUp" ? date.plus({ [to]: 1 }).startOf(to) : date.startOf(toNearest)).toISO();
    }
    case "getTimeBetweenDates": {
      const duration = local("endDate").diff(local("startDate"), parameters.units ?? ["day"]);
      return options.isoString ? duration.toISO() : duration.toObject();
    }
    case "extractDate": {
      const { part } = parameters;
      return local("date").get(part === "week" ? "weekNumber" : part);
    }
  }
};
