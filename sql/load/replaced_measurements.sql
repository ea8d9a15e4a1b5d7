-- One row per old measurement that a new one without an offset replaces: it has the
-- same user, device and local time, but another key. A variant is the row's layer of
-- sleep (0 to 3), plus 4 if a change of the clocks skipped its local time.
-- Two new rows with one local time and no offset are the two instants of an hour that the clock repeats.
SELECT *
FROM old
SEMI JOIN new
    ON new._floating
    AND old.ssoid = new.ssoid AND old.device = new.device
    AND old.day = new.day AND old._start_clock = new._start_clock
    AND old._variant % 4 = new._variant % 4
    AND (old._start_instant <> new._start_instant OR old._variant <> new._variant)
    AND NOT (old._is_new AND old._floating)
