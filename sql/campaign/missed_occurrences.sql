-- One row per user who has missed a message of campaign $1, with the latest
-- occurrence in which that happened. $2 chooses rehearsals or real messages.
SELECT ssoid, CAST(max(CAST(turn AS BIGINT)) AS VARCHAR)
FROM outcomes
WHERE campaign = $1 AND rehearsal = $2 AND NOT had
GROUP BY ssoid
ORDER BY ssoid
