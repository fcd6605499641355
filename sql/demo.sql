-- Plants a hole in a small made-up landscape, and finds the era that fills it. Needs no files.
--
-- Nothing here is real. Twelve topics form ring A round the north pole of a sphere, and twelve more
-- form the smaller ring B round the south pole. Papers lie near the rings, but from 2021 on one in
-- three of ring A's lies inside it. So the era 'after' should fill hole 1, and neither fill hole 2.
--
-- @param train_from integer = 2011: the first training year
-- @param train_to integer = 2020: the last training year
--
-- @output topics: the made-up topics
-- @output documents: the made-up documents
-- @output papers: their made-up titles
--
-- @then compare_eras

-- `tilt` is a ring's angle from the north pole, in degrees.
CREATE TABLE rings (ring TEXT, first_id BIGINT, tilt DOUBLE) AS
VALUES ('A', 0, 40), ('B', 12, 150);

CREATE TABLE topics AS
SELECT id, ['ring ' || ring, 'made-up topic ' || id] AS words,
       [sin(tilt) * cos(turn), sin(tilt) * sin(turn), cos(tilt)] AS embedding
FROM (SELECT first_id + value AS id, ring, radians(tilt) AS tilt, radians(30 * value) AS turn
      FROM rings, generate_series(1, 12))
ORDER BY id;

-- Forty papers a year. The fractional parts of multiples of an irrational number spread evenly,
-- which scatters the papers without any random numbers.
CREATE TABLE made_up AS
SELECT id, year, ring, inside,
       radians(CASE WHEN inside THEN 25 * spread ELSE tilt + 10 * spread - 5 END) AS tilt, turn
FROM (SELECT value + 1 AS id, 2001 + value / 40 AS year, ring, tilt,
             ring = 'A' AND value / 40 >= 20 AND value % 3 = 0 AS inside,
             value * sqrt(2) % 1 AS spread, 2 * pi() * (value * sqrt(3) % 1) AS turn
      FROM range(1200) JOIN rings ON value % 2 * 12 = first_id);

CREATE TABLE documents AS
SELECT id, year, CASE WHEN inside THEN 'Bridging' ELSE 'Ring ' || ring END AS department,
       [sin(tilt) * cos(turn), sin(tilt) * sin(turn), cos(tilt)] AS embedding
FROM made_up
ORDER BY id;

CREATE TABLE papers AS
SELECT id, year,
       concat('Made-up paper ', id, CASE WHEN inside THEN ', inside ring ' ELSE ', on ring ' END,
              ring) AS title
FROM made_up
ORDER BY id;
