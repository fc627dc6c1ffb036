"""The spool's database. docs/protocol.md says what each column means."""

FILE = "spool.db"
SCRIPTS = (
    """
CREATE TABLE scenes (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id BLOB UNIQUE, name TEXT, source BLOB, sealed INTEGER);
CREATE TABLE packets (
    scene INTEGER, start INTEGER, stop INTEGER, layer INTEGER, segment INTEGER, kind INTEGER, strip INTEGER,
    digest BLOB, station BLOB, PRIMARY KEY (scene, start)) WITHOUT ROWID;
CREATE TABLE shares (station BLOB, scene BLOB, PRIMARY KEY (station, scene)) WITHOUT ROWID;
CREATE TABLE taken (path BLOB PRIMARY KEY, stamp BLOB, watched INTEGER) WITHOUT ROWID;
""",
    """
ALTER TABLE scenes ADD supersedes BLOB;
ALTER TABLE scenes ADD listed INTEGER DEFAULT 0;
ALTER TABLE scenes ADD cause INTEGER DEFAULT 0;
ALTER TABLE scenes ADD rank INTEGER DEFAULT 0;
UPDATE scenes SET listed = sealed, cause = 2 * (length(source) = 0);
ALTER TABLE shares ADD shortfall BLOB;
ALTER TABLE taken ADD content BLOB;
ALTER TABLE taken ADD version INTEGER DEFAULT 1;
CREATE TABLE stations (address TEXT PRIMARY KEY, id BLOB) WITHOUT ROWID;
CREATE TABLE orders (
    issued INTEGER, scene BLOB, action INTEGER, obeyed INTEGER DEFAULT 0,
    PRIMARY KEY (issued, scene, action)) WITHOUT ROWID;
CREATE INDEX pending ON orders (obeyed) WHERE NOT obeyed;
CREATE TABLE blocks (id INTEGER PRIMARY KEY, block BLOB);
CREATE TABLE receipted (scene INTEGER, station BLOB, steps BLOB, PRIMARY KEY (scene, station)) WITHOUT ROWID;
CREATE TABLE receipts (station BLOB UNIQUE, issued INTEGER, losses INTEGER);
""",
)
