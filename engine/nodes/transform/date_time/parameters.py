"""Units and formats are text rather than choices, because Luxon takes more of them than n8n's editor offers."""

from engine.model.parameters import Anything, Choice, Flag, Options, Parameters, Text

OUTPUT_FIELDS = {
    "getCurrentDate": "currentDate",
    "addToDate": "newDate",
    "subtractFromDate": "newDate",
    "formatDate": "formattedDate",
    "roundDate": "roundedDate",
    "getTimeBetweenDates": "timeDifference",
    "extractDate": "datePart",
}
_AS_WRITTEN = "as text, or as seconds or milliseconds since 1970."
_DURATION = "By how many units to move the date."
_TIME_UNIT = "One of years, quarters, months, weeks, days, hours, minutes, seconds and milliseconds."
_PARTS = "year, month, week, day, hour, minute or second."


class Version1Options(Parameters):
    from_format = Text("The format that the date is written in, in the tokens of Moment.js.")
    from_timezone = Text("When formatting, the time zone of a date that has no offset.")
    to_timezone = Text("When formatting, the time zone of the result. It is UTC if neither zone is named.")


class Version1(Parameters):
    action = Choice("Whether to write the date in a format, or to move it.", "format", "calculate", fixed=True)
    _formats, _calculates = action.is_("format"), action.is_("calculate")

    value = Anything(f"The date, {_AS_WRITTEN}", "", required="as written")
    data_property_name = Text("The field that takes the result.", "data")
    custom = Flag("Makes a blank `toFormat` stand for ISO 8601 instead of `MM/DD/YYYY`.", when=_formats)
    to_format = Text("The format of the result in the tokens of Moment.js, such as `YYYY-MM-DD`.", when=_formats)
    operation = Choice("Which way to move the date.", "add", "subtract", when=_calculates)
    duration = Anything(_DURATION, 0, when=_calculates)
    time_unit = Text(_TIME_UNIT, "days", when=_calculates)
    options = Options(Version1Options, fixed=True)


class Version2Options(Parameters):
    include_input_fields = Flag("Keeps the item's other fields and its files.")
    timezone = Anything(
        "For `getCurrentDate`, a time zone to use instead of the workflow's. "
        "For `formatDate`, `true` writes the date in the workflow's time zone."
    )
    from_format = Text("For `formatDate`, the format that the date is written in, in Luxon's tokens.")
    iso_string = Flag("For `getTimeBetweenDates`, gives an ISO 8601 duration instead of an object.")


class Version2(Parameters):
    operation = Choice("What to work out. A date without an offset is taken to be in UTC.", *OUTPUT_FIELDS, fixed=True)
    _moves, _compares = operation.is_("addToDate", "subtractFromDate"), operation.is_("getTimeBetweenDates")

    include_time = Flag("If this is off, the time is the start of the day.", True, when=operation.is_("getCurrentDate"))
    magnitude = Anything(f"The date to move, {_AS_WRITTEN}", "", when=_moves, required="as written")
    time_unit = Text(_TIME_UNIT, "days", when=_moves, required="as written")
    duration = Anything(_DURATION, 0, when=_moves)
    date = Anything(f"The date, {_AS_WRITTEN}", "", when=operation.is_("formatDate", "roundDate", "extractDate"))
    format = Text("The format in Luxon's tokens, or `custom`.", "MM/dd/yyyy", when=operation.is_("formatDate"))
    custom_format = Text("The format in Luxon's tokens, such as `yyyy-MM-dd HH:mm`.", when=format.is_("custom"))
    mode = Choice("Which way to round.", "roundDown", "roundUp", when=operation.is_("roundDate"))
    to_nearest = Text(f"Goes back to the start of this {_PARTS}", "month", when=mode.is_("roundDown"))
    to = Text(f"Goes on to the start of the next {_PARTS}", "month", when=mode.is_("roundUp"))
    start_date = Anything(f"The earlier date, {_AS_WRITTEN}", "", when=_compares)
    end_date = Anything(f"The later date, {_AS_WRITTEN}", "", when=_compares)
    units = Anything(f"A list of the units to count in, each of them millisecond, {_PARTS}", ["day"], when=_compares)
    part = Text(f"The part to give as a number: {_PARTS}", "month", when=operation.is_("extractDate"))
    output_field_name = Anything(
        "The field that takes the result. By default it is named after the operation: "
        f"{', '.join(f'`{name}`' for name in dict.fromkeys(OUTPUT_FIELDS.values()))}."
    )
    options = Options(Version2Options, fixed=True)
