"""What every other layer uses: settings, errors, logs and the embedded Postgres."""
