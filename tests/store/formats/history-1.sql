-- A history of format 1, as it was released. Never change this file.
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
CREATE TABLE wstas (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE);
CREATE TABLE labels (id INTEGER PRIMARY KEY, zone, floor, status, last_edit);
CREATE TABLE spans (
    wsta, start_ms, length_ms, label, x_cm, y_cm, radius_cm, PRIMARY KEY (wsta, start_ms)
) WITHOUT ROWID;
CREATE TABLE visits (
    wsta, start_ms, length_ms, label, PRIMARY KEY (wsta, start_ms)
) WITHOUT ROWID;
CREATE TABLE forgotten (wsta, start_ms, end_ms, asked_ms);
PRAGMA user_version = 1;
INSERT INTO wstas VALUES (1, 'cat');
INSERT INTO labels VALUES (1, 'den', '1', '', 0), (2, 'den', '1', 'ok', 0), (3, NULL, 'null', 'no-signal', 9);
INSERT INTO spans VALUES (1, 1800000000000, 60500, 2, 150, -25, 80), (1, 1800000060500, 500, 3, NULL, NULL, NULL);
INSERT INTO visits VALUES (1, 1800000000000, 60500, 1);
