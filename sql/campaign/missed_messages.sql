-- One row per message that was not sent, except those of the holdout, whose
-- reason is $1.
SELECT ssoid, turn, id, outcome, reason FROM deliveries WHERE outcome <> 'sent' AND reason <> $1
