from engine.context.calling import CallOptions
from engine.model.errors import Unsupported
from engine.model.parameters import Choice, Group, Parameters, Script
from engine.model.values import Json

EACH_ITEM = "runOnceForEachItem"


class Source(Script):
    """Never an expression, even with a `=` in front."""

    def __init__(self, about: str, default: str = "") -> None:
        super().__init__(about, default, fixed=True, verbatim=True, keeps_null=True)

    def read(self, value: Json, parameters: Parameters) -> str:
        if not isinstance(value, str):
            raise self.error(parameters, "must be text")
        return value.removeprefix("=")


class _Language(Choice[str]):
    def read(self, value: Json, parameters: Parameters) -> str:
        if value in self.unsupported:
            raise Unsupported("Python is not supported in the Code node, only JavaScript")
        return super().read(value, parameters)


class Code1(Parameters):
    IGNORED = ("language", "pythonCode", "notice")

    mode = Choice("How often the script runs.", "runOnceForAllItems", EACH_ITEM, fixed=True)
    js_code = Source(
        "The script, which may use `await`. For all items, it reads `$input.all()` and returns a list of objects. "
        "For each item, it reads `$json` and returns one object."
    )
    options = Group("Settings for the script's HTTP calls.", CallOptions, strict=False)


class Code2(Code1):
    language = _Language("The script's language.", "javaScript", unsupported=("python", "pythonNative"), fixed=True)


class FunctionParameters(Parameters):
    IGNORED = ("notice",)

    function_code = Source(
        "The script. It reads `items`, and returns a list of items such as `{json: {name: 'Ada'}}`.",
        "items.forEach((item) => item.json.myNewField = 1); return items;",
    )
    options = Code1.options


class FunctionItemParameters(FunctionParameters):
    function_code = Source(
        "The script. It reads the item's fields from `item`, and returns the new ones.",
        "return { ...item, myNewField: 1 };",
    )
