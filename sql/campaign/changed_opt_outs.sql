-- One row per changed user who has opted out. With $1, also one per changed
-- user who has not, since an earlier opt-out may have to be removed.
SELECT ssoid, opted_out
FROM user_opt_outs SEMI JOIN changed_users USING (ssoid)
WHERE opted_out OR $1
ORDER BY ssoid
