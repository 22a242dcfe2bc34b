-- See `packing.py`.
ALTER TABLE events ADD COLUMN packed BLOB;
-- Written anew, since rows that shrink in place would leave their pages nearly empty.
CREATE TEMP TABLE results AS
SELECT id, session, seq, time, source, audience, pack(body) AS packed
FROM events WHERE kind = 'tool_result' AND length(body) >= 2000;
DELETE FROM events WHERE id IN (SELECT id FROM results);
INSERT INTO events (id, session, seq, time, kind, source, audience, body, packed)
SELECT id, session, seq, time, 'tool_result', source, audience, '{}', packed FROM results;
DROP TABLE results;

-- The day's plan asks what is open and what ran lately, among a year of runs.
DROP INDEX tasks_by_status;
CREATE INDEX tasks_by_status ON tasks (status, updated);
CREATE INDEX tasks_by_creation ON tasks (created);
CREATE INDEX occurrences_by_task ON occurrences (task);
CREATE INDEX held_sessions ON sessions (profile) WHERE holder IS NOT NULL;
