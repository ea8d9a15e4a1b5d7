-- One row, with a JSON object: the publication $1, the tables whose names the
-- JSON array $2 lists, and every relation under one of these or in the publication.
-- Columns that only newer servers have are read through to_jsonb.
WITH RECURSIVE publication AS (
  SELECT * FROM pg_publication WHERE pubname = $1
), held AS (
  SELECT r.prrelid AS oid, coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL AS filtered
  FROM pg_publication_rel r JOIN publication p ON p.oid = r.prpubid
), followed AS (
  SELECT position, to_regclass(name)::oid AS oid
  FROM json_array_elements_text($2::json) WITH ORDINALITY t (name, position)
), member (oid) AS (
  (SELECT oid FROM followed UNION SELECT oid FROM held)
  UNION
  SELECT inhrelid FROM pg_inherits JOIN member ON inhparent = member.oid
), usable_index AS (
  -- The server takes no other index as a replica identity.
  SELECT indrelid, indisprimary, indisreplident FROM pg_index
  WHERE indrelid IN (SELECT oid FROM member) AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL
), relation AS (
  SELECT
    c.oid::bigint AS oid,
    format('%I.%I', n.nspname, c.relname) AS name,
    c.relkind AS kind,
    c.relreplident AS identity,
    c.relpersistence = 'p' AS logged,
    c.relfilenode::bigint AS file,
    row_security_active(c.oid) AS filtered,
    has_table_privilege(c.oid, 'SELECT') AS readable,
    pg_has_role(c.relowner, 'USAGE') AS owned,
    c.oid IN (SELECT oid FROM held) AS held,
    ARRAY(SELECT inhrelid::bigint FROM pg_inherits WHERE inhparent = c.oid ORDER BY 1) AS children,
    c.oid IN (SELECT indrelid FROM usable_index WHERE indisprimary) AS "primaryKey",
    c.oid IN (SELECT indrelid FROM usable_index WHERE indisreplident) AS "identityIndex",
    ARRAY(
      SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
    ) AS columns,
    ARRAY(
      SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])
      WHERE indrelid = c.oid AND CASE c.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END
      ORDER BY attnum
    ) AS "identityColumns",
    EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisunique AND NOT indimmediate) AS "deferrable",
    EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped AND attgenerated = 'v') AS virtual,
    EXISTS (
      SELECT FROM pg_attribute
      WHERE attrelid = c.oid AND NOT attisdropped AND attgenerated = 's' AND (c.relreplident = 'f' OR EXISTS (
        SELECT FROM pg_index
        WHERE indrelid = c.oid AND attnum = ANY (indkey)
          AND CASE c.relreplident WHEN 'd' THEN indisprimary ELSE indisreplident END))
    ) AS "generatedIdentity"
  FROM member JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace
)
SELECT json_build_object(
  'version', current_setting('server_version_num')::int,
  'role', quote_ident(current_user),
  'mayCreate', has_database_privilege(current_database(), 'CREATE'),
  'publication', (
    SELECT json_build_object(
      'oid', oid::bigint,
      'owned', pg_has_role(pubowner, 'USAGE'),
      'viaRoot', pubviaroot,
      'generated', to_jsonb(p) ->> 'pubgencols' IS NOT DISTINCT FROM 's',
      'foreign', puballtables OR NOT (pubinsert AND pubupdate AND pubdelete AND pubtruncate)
        OR EXISTS (SELECT FROM held WHERE filtered))
    FROM publication p),
  'followed', (SELECT json_agg(coalesce(oid::bigint, 0) ORDER BY position) FROM followed),
  'relations', (SELECT json_object_agg(oid, relation ORDER BY oid) FROM relation)
)::text AS catalog
