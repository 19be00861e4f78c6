"""The reader of Microsoft Entra sign-ins."""

from afteraction.collectors.cloud.entra.reader import looks_like, read

__all__ = ["looks_like", "read"]
