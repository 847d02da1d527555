"""One server process: how its parts are put together, started and stopped. `group` supervises several."""
