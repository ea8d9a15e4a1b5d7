-- One row per user who is known from a profile, an event or a weekly report.
SELECT ssoid FROM known_users
UNION SELECT ssoid FROM known_events
UNION SELECT ssoid FROM known_weeks
