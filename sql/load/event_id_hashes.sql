-- One row per event that has an id: a hash of its user and its id, and its time.
SELECT hash(ssoid, id) AS id_hash, epoch_us(ts) AS at_micros
FROM events
WHERE id <> ''
