"""Captures on the Linux desktop that the recorder runs on. It needs no root."""

from afteraction.collectors.live.linux.desktop import LinuxDesktop

__all__ = ["LinuxDesktop"]
