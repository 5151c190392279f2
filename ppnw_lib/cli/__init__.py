"""The ``ppnw`` command."""
