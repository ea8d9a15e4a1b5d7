-- One row per week that has a report: its Monday, in days since 1970.
SELECT weekStart - DATE '1970-01-01' AS monday FROM full_week
