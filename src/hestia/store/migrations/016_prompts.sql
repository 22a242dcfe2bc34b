-- Thousands of runs open with the same system prompt and tools, so each is stored once.
CREATE TABLE prompts (id INTEGER PRIMARY KEY, profile TEXT NOT NULL, body TEXT NOT NULL) STRICT;
CREATE INDEX prompts_by_length ON prompts (profile, octet_length(body));
ALTER TABLE events ADD COLUMN prompt INTEGER;
CREATE INDEX events_by_prompt ON events (prompt) WHERE prompt IS NOT NULL;

INSERT INTO prompts (profile, body)
SELECT DISTINCT profile, body FROM events JOIN sessions s ON s.id = session WHERE kind = 'opened' AND body IS NOT NULL;

-- Written anew, since rows that shrink in place would leave their pages nearly empty.
CREATE TEMP TABLE opened AS
SELECT e.id, session, seq, time, e.source, audience, p.id AS prompt
FROM events e JOIN sessions s ON s.id = session
JOIN prompts p ON p.profile = s.profile AND octet_length(p.body) = octet_length(e.body) AND p.body = e.body
WHERE kind = 'opened';
DELETE FROM events WHERE id IN (SELECT id FROM opened);
INSERT INTO events (id, session, seq, time, kind, source, audience, body, prompt)
SELECT id, session, seq, time, 'opened', source, audience, '{}', prompt FROM opened;
DROP TABLE opened;

-- A prompt holds the owner's notes, so it goes with the last session that had it.
CREATE TRIGGER prompt_unused AFTER DELETE ON events WHEN old.prompt IS NOT NULL BEGIN
    DELETE FROM prompts WHERE id = old.prompt AND NOT EXISTS (SELECT 1 FROM events WHERE prompt = old.prompt);
END;
