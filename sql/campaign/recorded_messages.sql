-- One row per real message that has ended, in the order of the idempotency
-- keys. The weekly push ($1) asks the warehouse itself who has had a week, so
-- only its messages that ended after $2 are needed.
SELECT campaign, turn, ssoid, id, bool_or(had), min(epoch_us(queued_at))
FROM outcomes
WHERE NOT rehearsal AND (campaign <> $1 OR epoch_us(ended_at) > $2)
GROUP BY ALL
ORDER BY ALL
