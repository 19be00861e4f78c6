"""The operations on a store: score, rescore, rebuild and amend."""
