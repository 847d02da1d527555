"""Questions about what happened. The API, the commands and the console all ask them here."""
