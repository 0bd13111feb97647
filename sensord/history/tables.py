"""The history's tables, as SQL. docs/history.md describes their columns.

A new file is made as version 1 and then upgraded, so all files have the same tables. The upgrade
reads and moves no rows: version 1's tables get other names, and views join them to the new ones.
"""

LONG_SIGNAL_US = 60_000_000
"""Longer signals have an index of their own, so a range finds those that began before it."""

SPECTRUM_DTYPE = "<f2"
"""Of the levels in a spectrum's blobs: little-endian floats of 16 bits."""

VERSION_1 = """
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    token TEXT NOT NULL UNIQUE,
    sensor TEXT NOT NULL,
    kind TEXT NOT NULL,
    start_ns INTEGER NOT NULL,
    end_ns INTEGER NOT NULL,
    resolution_s INTEGER NOT NULL,
    center_hz REAL NOT NULL,
    sample_rate_hz REAL NOT NULL,
    settings TEXT NOT NULL
);
CREATE INDEX runs_by_end ON runs (end_ns);
CREATE TABLE channels (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    center_hz REAL NOT NULL,
    bandwidth_hz REAL NOT NULL,
    UNIQUE (name, center_hz, bandwidth_hz)
);
CREATE TABLE occupancy (
    run INTEGER NOT NULL REFERENCES runs,
    start_s INTEGER NOT NULL,
    channel INTEGER NOT NULL REFERENCES channels,
    observed_us INTEGER NOT NULL,
    occupied_us INTEGER NOT NULL,
    events INTEGER NOT NULL DEFAULT 0,
    event_us INTEGER NOT NULL DEFAULT 0,
    longest_event_us INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run, start_s, channel)
) WITHOUT ROWID;
CREATE TABLE events (
    run INTEGER NOT NULL REFERENCES runs,
    start_ns INTEGER NOT NULL,
    channel INTEGER NOT NULL REFERENCES channels,
    duration_us INTEGER NOT NULL,
    snr_db REAL,
    cut_short INTEGER NOT NULL,
    PRIMARY KEY (run, start_ns, channel)
) WITHOUT ROWID;
"""

RENAMED = ("occupancy", "events")
"""Version 2 has views with these names, and the tables end in ``_v1``."""

BEARING_AND_CLIP_COLUMNS = (
    "bearing_deg, bearing_error_deg, bearing_reason, bearing_candidates, clip"
)
_BEARING_AND_CLIP = """
    bearing_deg REAL,
    bearing_error_deg REAL,
    bearing_reason TEXT,
    bearing_candidates TEXT,
    clip TEXT,"""

TABLES_2 = f"""
CREATE TABLE tunings (
    id INTEGER PRIMARY KEY,
    center_hz REAL NOT NULL,
    sample_rate_hz REAL NOT NULL,
    gain_db REAL,
    full_scale_dbm REAL,
    low_hz REAL NOT NULL,
    high_hz REAL NOT NULL,
    hole_low_hz REAL NOT NULL DEFAULT 0,
    hole_high_hz REAL NOT NULL DEFAULT 0
);
CREATE TABLE run_channels (
    run INTEGER NOT NULL REFERENCES runs,
    position INTEGER NOT NULL,
    channel INTEGER NOT NULL REFERENCES channels,
    window_samples INTEGER NOT NULL,
    hop_samples INTEGER NOT NULL,
    full_scale_dbm REAL,
    PRIMARY KEY (run, position),
    UNIQUE (run, channel)
) WITHOUT ROWID;
CREATE TABLE packed_slots (
    run INTEGER NOT NULL REFERENCES runs,
    start_s INTEGER NOT NULL,
    first_position INTEGER NOT NULL,
    positions INTEGER NOT NULL,
    observed_us INTEGER NOT NULL,
    visits INTEGER NOT NULL,
    occupied_us TEXT NOT NULL,
    base_dbfs INTEGER NOT NULL,
    floor_tenths TEXT NOT NULL,
    PRIMARY KEY (run, start_s, first_position)
) WITHOUT ROWID;
CREATE TABLE slot_events (
    run INTEGER NOT NULL REFERENCES runs,
    start_s INTEGER NOT NULL,
    position INTEGER NOT NULL,
    events INTEGER NOT NULL,
    event_us INTEGER NOT NULL,
    longest_event_us INTEGER NOT NULL,
    levels INTEGER NOT NULL,
    level_tenths INTEGER NOT NULL,
    PRIMARY KEY (run, start_s, position)
) WITHOUT ROWID;
CREATE TABLE tuning_slots (
    run INTEGER NOT NULL REFERENCES runs,
    start_s INTEGER NOT NULL,
    tuning INTEGER NOT NULL REFERENCES tunings,
    observed_us INTEGER NOT NULL,
    visits INTEGER NOT NULL,
    omitted_signals INTEGER NOT NULL,
    clipped_us INTEGER,
    PRIMARY KEY (run, start_s, tuning)
) WITHOUT ROWID;
CREATE TABLE spectra (
    run INTEGER NOT NULL REFERENCES runs,
    start_s INTEGER NOT NULL,
    low_hz REAL NOT NULL,
    high_hz REAL NOT NULL,
    length_s INTEGER NOT NULL,
    observed_us INTEGER NOT NULL,
    full_scale_dbm REAL,
    floor_dbfs BLOB NOT NULL,
    mean_dbfs BLOB NOT NULL,
    peak_dbfs BLOB NOT NULL,
    PRIMARY KEY (run, start_s, low_hz, high_hz)
);
CREATE TABLE event_details (
    run INTEGER NOT NULL REFERENCES runs,
    start_ns INTEGER NOT NULL,
    channel INTEGER NOT NULL REFERENCES channels,
    duration_us INTEGER NOT NULL,
    snr_db REAL,
    cut_short INTEGER NOT NULL,
    level_dbfs REAL,
    tuning INTEGER NOT NULL REFERENCES tunings,{_BEARING_AND_CLIP}
    PRIMARY KEY (run, start_ns, channel)
) WITHOUT ROWID;
CREATE TABLE signals (
    run INTEGER NOT NULL REFERENCES runs,
    start_ns INTEGER NOT NULL,
    number INTEGER NOT NULL,
    duration_us INTEGER NOT NULL,
    center_hz REAL NOT NULL,
    bandwidth_hz REAL NOT NULL,
    snr_db REAL,
    level_dbfs REAL,
    steady_line INTEGER NOT NULL,
    cut_short INTEGER NOT NULL,
    tuning INTEGER NOT NULL REFERENCES tunings,
    away_us INTEGER NOT NULL DEFAULT 0,{_BEARING_AND_CLIP}
    PRIMARY KEY (run, start_ns, number)
) WITHOUT ROWID;
CREATE TABLE signal_runs (
    run INTEGER PRIMARY KEY REFERENCES runs,
    since_s INTEGER
);
"""

INDEXES_AND_VIEWS_2 = f"""
CREATE INDEX tunings_by_center ON tunings (center_hz);
CREATE INDEX events_by_channel ON event_details (channel, run, start_ns);
CREATE INDEX signals_by_center ON signals (center_hz);
CREATE INDEX long_signals ON signals (run, start_ns) WHERE duration_us > {LONG_SIGNAL_US};
CREATE VIEW channel_slots AS SELECT
    p.run AS run,
    p.start_s AS start_s,
    c.channel AS channel,
    observed_us,
    json_extract(p.occupied_us, '$[' || (c.position - first_position) || ']') AS occupied_us,
    ifnull(e.events, 0) AS events,
    ifnull(e.event_us, 0) AS event_us,
    ifnull(e.longest_event_us, 0) AS longest_event_us,
    visits,
    (10 * base_dbfs + json_extract(floor_tenths, '$[' || (c.position - first_position) || ']'))
        / 10.0 AS floor_dbfs,
    level_tenths / 10.0 / levels AS level_dbfs,
    full_scale_dbm
FROM packed_slots AS p
CROSS JOIN run_channels AS c ON c.run = p.run
    AND c.position >= first_position AND c.position < first_position + positions
LEFT JOIN slot_events AS e ON (e.run, e.start_s, e.position) = (p.run, p.start_s, c.position);
CREATE VIEW occupancy AS SELECT * FROM occupancy_v1 UNION ALL SELECT
    run, start_s, channel, observed_us, occupied_us, events, event_us, longest_event_us
FROM channel_slots;
CREATE VIEW events AS SELECT * FROM events_v1 UNION ALL SELECT
    run, start_ns, channel, duration_us, snr_db, cut_short
FROM event_details;
"""

TABLES_3 = """
CREATE TABLE floor_rises (
    run INTEGER NOT NULL REFERENCES runs,
    start_ns INTEGER NOT NULL,
    duration_us INTEGER NOT NULL,
    rise_db REAL NOT NULL,
    channels TEXT NOT NULL
);
CREATE TABLE fingerprints (
    run INTEGER PRIMARY KEY REFERENCES runs,
    head BLOB NOT NULL,
    stream TEXT NOT NULL,
    origin_ns INTEGER NOT NULL,
    digests BLOB NOT NULL
);
"""

INDEXES_3 = """
CREATE INDEX rises_by_run ON floor_rises (run, start_ns);
CREATE INDEX fingerprints_by_head ON fingerprints (head);
"""
