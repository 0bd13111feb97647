"""Settings: TOML files and options to checked structs, and channel plans."""
