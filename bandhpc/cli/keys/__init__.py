"""The keys of a study, checked without opening the files that they name."""
