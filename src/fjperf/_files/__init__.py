"""The files that fjperf reads: TOML models, Matrix Market chains and CSV run times."""
