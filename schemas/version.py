"""The release. It is part of every rules digest, so a new one judges stored episodes afresh."""

VERSION = "0.3.0"
