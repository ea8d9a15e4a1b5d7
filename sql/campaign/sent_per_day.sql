-- One row per day in the zone $1 on which messages were sent. Days count from
-- 1970. Every zone's offset is a whole number of quarter hours, so counting by
-- quarter hour first leaves few times to convert.
SELECT CAST(timezone(CAST($1 AS VARCHAR), to_timestamp(quarter * 900)) AS DATE) - DATE '1970-01-01',
       CAST(sum(sent) AS BIGINT)
FROM (
  SELECT epoch_us(ended_at) // 900000000 AS quarter, count(*) AS sent
  FROM deliveries
  WHERE outcome = 'sent'
  GROUP BY ALL
)
GROUP BY 1
ORDER BY 1
