-- Which holes border on a topic, and which documents fill them?
--
-- The filter on the topic stands outside the call. Inside it, it would take the other topics out of
-- the landscape, and the holes with them.
--
-- @table topics(id, embedding, words?): the landscape
-- @table documents(id, embedding): documents in the same space as the topics
-- @table papers?(id, title?): anything known about the documents, to join to the fillers
--
-- @param topic text: a topic's id, or text to find in the topics' words
-- @param metric text = cosine: cosine, euclidean or jensen_shannon
-- @param min_persistence number = 0: leave out holes that do not live longer
--
-- @output topic_boundaries: the topics round each hole that borders on a chosen topic
-- @output topic_fillers: the documents that shorten those holes all on their own

CREATE TABLE chosen AS
SELECT id FROM topics
WHERE CAST(id AS TEXT) = $topic OR contains(lower(CAST(words AS TEXT)), lower($topic));

-- @check
SELECT concat('no topic has the id or the word ''', $topic, '''') FROM chosen HAVING count(*) = 0;

-- Boundaries and solo mixups do not depend on the samples, and one sample is quicker than all rows.
CREATE TABLE members AS
SELECT *
FROM hole_members(topics, documents, metric => $metric, min_persistence => $min_persistence,
                  samples => 1);

CREATE VIEW bordering AS
SELECT * FROM members
WHERE hole_id IN (SELECT hole_id FROM members JOIN chosen ON chosen.id = members.base_id);

CREATE TABLE topic_boundaries AS
SELECT m.hole_id, m.loop, m.step, topics.* EXCLUDE (embedding)
FROM bordering AS m JOIN topics ON topics.id = m.base_id
ORDER BY m.hole_id, m.loop, m.step;

CREATE TABLE topic_fillers AS
SELECT m.hole_id, m.added_id AS id, m.solo_mixup, papers.* EXCLUDE (id)
FROM bordering AS m LEFT JOIN papers ON papers.id = m.added_id
WHERE m.solo_mixup > 0
ORDER BY m.hole_id, m.solo_mixup DESC, m.added_id;

-- @print The most persistent holes that border on the topic
SELECT hole_id, array_agg(base_id ORDER BY loop, step) FILTER (WHERE role = 'boundary') AS boundary,
       count(*) FILTER (WHERE solo_mixup > 0) AS fillers
FROM bordering
GROUP BY hole_id
ORDER BY hole_id
LIMIT 10;

-- @print Their strongest fillers
SELECT hole_id, id, round(solo_mixup, 3) AS solo_mixup, left(title, 60) AS title
FROM (SELECT hole_id, id, solo_mixup, title,
             row_number() OVER (PARTITION BY hole_id ORDER BY solo_mixup DESC, id) AS place
      FROM topic_fillers)
WHERE place <= 3
ORDER BY hole_id, place
LIMIT 9;
