from engine.model.parameters import Choice, Flag, Names, Options, Parameters, Text


class ChatOptions(Parameters):
    IGNORED = ("autoSaveHighlightedData", "customCss", "getStarted", "showWelcomeScreen")

    response_mode = Choice(
        "What the sender gets: the last node's first item, the answer of a Respond to Webhook, or the agents' text as "
        "it comes. Without a Respond to Webhook, the middle two act as the first. With `availableInChat` the default "
        "is `streaming`.",
        *("lastNode", "responseNode", "responseNodes", "streaming"),
        fixed=True,
    )
    load_previous_session = Choice(
        "What answers the action `loadPreviousSession`: an empty list, the connected Simple Memory or Postgres Chat "
        "Memory, or the workflow.",
        *("notSupported", "memory", "manually"),
        fixed=True,
    )
    allowed_origins = Names("The origins of the other web pages that may send messages.", "*", fixed=True)
    allow_file_uploads = Flag("Lets the page's messages carry files.", fixed=True)
    allowed_files_mime_types = Names("Their types or extensions, such as `image/*, .pdf`.", "*", fixed=True)
    title = Text("The page's heading.", "Chat")
    subtitle = Text("The line below it.")
    input_placeholder = Text("What the empty field for a message shows.", "Write a message")


class ChatParameters(Parameters):
    IGNORED = (
        *("agentDescription", "agentIcon", "agentName", "suggestedPrompts"),
        *("includeUserInOutput", "requireExecuteAccess"),
    )

    public = Flag("Serves the chat at `/webhook/<webhookId>/chat`. Otherwise it is only run by hand.", fixed=True)
    mode = Choice("Whether that address also serves a page.", "hostedChat", "webhook", fixed=True)
    authentication = Choice(
        "Whether the chat asks for the user and password of the node's credential.",
        *("none", "basicAuth"),
        unsupported=["n8nUserAuth"],
        when=public.is_(True),
        fixed=True,
    )
    initial_messages = Text("The messages with which the page begins, one on each line.")
    available_in_chat = Flag("Changes only the default of `options.responseMode`.", fixed=True)
    options = Options(ChatOptions, fixed=True)

    def response_mode(self) -> str:
        streams = self.available_in_chat and "responseMode" not in self.options.json
        return "streaming" if streams else self.options.response_mode

    def file_types(self) -> list[str] | None:
        """None for no files, and empty for any. Without a page of ours, the sender's page decides."""
        types = self.options.allowed_files_mime_types
        if self.mode == "webhook":
            return []
        if not self.options.allow_file_uploads:
            return None
        return [] if "*" in types else types
