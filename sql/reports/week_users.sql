-- One row per version of a user's row in one week, deleted or not, in the order of the users' ids.
SELECT ssoid FROM week_rows ORDER BY ssoid
