"""The application: the only package that knows both the engine and the scheduler."""

VERSION = "0.2.0"
