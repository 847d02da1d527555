"""What operators do to executions. The API, the commands and the console all do it here."""
