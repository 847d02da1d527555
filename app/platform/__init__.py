"""What every part of the host stands on: settings, errors, logs, telemetry and the embedded Postgres."""
