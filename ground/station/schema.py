"""The store's database. docs/protocol.md says what each column means."""

FILE = "station.db"
DEFAULT_FOLDER = ".cubelink"  # in the output folder
SCRIPTS = (
    """
CREATE TABLE station (id BLOB);
CREATE TABLE scenes (
    id BLOB PRIMARY KEY, label TEXT, name TEXT COLLATE NOCASE UNIQUE, model BLOB, held BLOB, bytes INTEGER,
    size INTEGER, state INTEGER, touched REAL, published INTEGER DEFAULT 0, counted INTEGER DEFAULT 0);
CREATE INDEX by_state ON scenes (state);
CREATE INDEX by_label ON scenes (label);
CREATE INDEX by_count ON scenes (counted) WHERE counted;
""",
    """
ALTER TABLE scenes ADD sent_as TEXT;
ALTER TABLE scenes ADD shortfall BLOB DEFAULT X'c0';
ALTER TABLE scenes ADD claimed INTEGER DEFAULT 0;
ALTER TABLE scenes ADD problem TEXT DEFAULT '';
UPDATE scenes SET sent_as = label, claimed = 1;
CREATE TABLE orders (issued INTEGER PRIMARY KEY, scene BLOB, action INTEGER);
CREATE TABLE losses (number INTEGER PRIMARY KEY, scene BLOB);
""",
)
