-- One row, which counts the messages of campaign $1 by outcome. An empty $1
-- stands for all campaigns.
SELECT count(*) FILTER (outcome = 'sent'),
       count(*) FILTER (warmed),
       count(*) FILTER (outcome = 'suppressed'),
       count(*) FILTER (outcome = 'failed')
FROM deliveries
WHERE $1 IN ('', campaign)
