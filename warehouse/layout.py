"""The names of the files in a store."""

FORMAT = 1
# From its first erasure on. Releases that know nothing of those would judge an erased episode again, on no evidence.
FORMAT_WITH_ERASURES = "1 with erasures"
MARKER = "store.json"
EVIDENCE = "evidence"
SEGMENTS = "segments"
LOG = "log"
INDEX = "index"
STAGING = "staging"
LOCKS = "locks"
FOLDERS = (EVIDENCE, SEGMENTS, LOG, INDEX, STAGING, LOCKS)

CHECKPOINT = f"{INDEX}/checkpoint.json"
# Holds the number of the last commit whose retired files have been deleted.
SWEPT = f"{INDEX}/swept.json"
# A server's lists of rejected uploads. They are no part of history, so `verify` and `backup` pass them over.
REJECTIONS = f"{INDEX}/rejections"
# The commits that a backup is adding. They count from the moment that this appears, so that all arrive at once.
ARRIVING = f"{LOG}/arriving.json"
INDEX_TABLE = "index"


def evidence_name(sha256: str) -> str:
    return f"{EVIDENCE}/{sha256[:2]}/{sha256}.zst"


def part_name(table: str, sha256: str) -> str:
    return f"{INDEX if table == INDEX_TABLE else SEGMENTS}/{sha256}.parquet"


def commit_name(number: int) -> str:
    return f"{LOG}/{number:08d}.json"
