"""Run for a release: copies into each migration the files that it includes, and records its checksum."""

from pathlib import Path

import sql

MIGRATIONS = Path(sql.__file__).parent / "migrations"
RELEASED = Path(__file__).with_name("released_migrations.txt")


def released_checksums(listed=RELEASED):
    return {int(version): checksum for version, checksum in map(str.split, listed.read_text().splitlines())}


def freeze(folder=MIGRATIONS, listed=RELEASED):
    known = released_checksums(listed)
    for migration in sql.migrations():
        if migration.version not in known:
            for file in folder.glob(f"{migration.version:04}/*.sql"):
                file.write_text(sql.with_includes(file), "utf-8")
            listed.write_text(f"{listed.read_text()}{migration.version:04} {migration.checksum}\n")


if __name__ == "__main__":
    freeze()
