-- One row, which counts the occurrences that have ended, over all users.
SELECT count(DISTINCT (ssoid, turn)) FROM deliveries
