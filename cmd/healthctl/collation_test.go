package main

import (
	"fmt"
	"strings"
)

const (
	spelledSchema = `
CREATE TABLE visits (id INT PRIMARY KEY, day DATE, app VARCHAR(20), city VARCHAR(20),
	token VARCHAR(20) COLLATE utf8mb4_bin, n INT);
CREATE TABLE apps (app VARCHAR(20) PRIMARY KEY, owner VARCHAR(20));
CREATE TABLE owners (owner VARCHAR(20) PRIMARY KEY, land VARCHAR(20));
INSERT INTO apps VALUES ('tiktok', 'bytedance'), ('Douyin', 'ByteDance'), ('maps', 'google');
INSERT INTO owners VALUES ('BYTEDANCE', 'cn'), ('google', 'us');
INSERT INTO visits VALUES
	(1, '2026-12-01', 'tiktok', 'zürich', 'a', 10), (2, '2026-12-01', 'TikTok', 'Zurich', 'A', 90),
	(3, '2026-12-01', 'douyin', 'zurich ', 'a ', 200), (4, '2026-12-01', 'other', NULL, NULL, 400),
	(5, '2026-12-02', 'MAPS', 'zürich', 'a', 1), (6, '2026-12-02', 'MAPS', 'Straße', 'b', 2),
	(7, '2026-12-02', 'Maps ', 'strasse', 'b', 4), (8, '2026-12-02', 'maps', 'strase', 'b', 8),
	(9, '2026-12-03', 'TIKTOK', 'мой', 'c', 1), (10, '2026-12-03', 'TIKTOK', 'мои', 'c', 2),
	(11, '2026-12-03', 'TIKTOK', 'Łódź', 'c', 4), (12, '2026-12-03', 'TIKTOK', 'lodz', 'c', 8),
	(13, '2026-12-03', 'TIKTOK', 'Ærø', 'c', 16), (14, '2026-12-03', 'TIKTOK', 'aero', 'c', 32),
	(15, '2026-12-03', 'TIKTOK', 'ΟΔΟΣ', 'c', 64), (16, '2026-12-03', 'TIKTOK', 'οδός', 'c', 128);`

	spelledSettings = `
tables:
  visits: {source: ads, key: [id], date: day}
  apps: {source: ads, key: [app]}
  owners: {source: ads, key: [owner]}
rollups:
  v:
    from: visits
    join: {apps: [app], owners: [owner]}
    metrics:
      n: sum(n)
      cities: count(DISTINCT city)
      tokens: count(DISTINCT token)
      filtered: sum(n) FILTER (WHERE city = 'ZURICH')
      swiss: sum(CASE WHEN city = 'ZURICH' THEN n ELSE 0 END)
    levels:
      city: {by: [city], metrics: {named: "md5(city) || count(*)"}}
      owner: {by: [owner]}
      both: {by: [owner, city, token]}
      listed: {by: [apps.app]}
      land: {by: [land], where: "app NOT IN ('DOUYIN')"}
    sink: ads
`
)

// levelsEqualTheServersOwn compares the sink with the server's GROUP BY, which shows each group's smallest spelling.
func (f *followed) levelsEqualTheServersOwn() {
	f.t.Helper()
	const line = "SELECT concat_ws('/', day, CAST(%s AS BINARY), n, cities, tokens, swiss) FROM %s ORDER BY day, n"
	for _, level := range []struct{ name, by, where string }{
		{"city", "city", "true"}, {"owner", "apps.owner", "true"}, {"listed", "apps.app", "true"},
		{"land", "land", "app NOT IN ('DOUYIN')"},
	} {
		groups := fmt.Sprintf(`(SELECT day, min(CAST(%s AS BINARY)) shown, sum(n) n, count(DISTINCT city) cities,
			count(DISTINCT token) tokens, sum(CASE WHEN city = 'ZURICH' THEN n ELSE 0 END) swiss
			FROM visits LEFT JOIN apps USING (app) LEFT JOIN owners USING (owner) WHERE %s GROUP BY day, %[1]s) g`,
			level.by, level.where)
		column := strings.TrimPrefix(level.by, "apps.")
		f.expectRemote(fmt.Sprintf(line, column, "v_"+level.name), f.remote(fmt.Sprintf(line, "shown", groups)))
	}
}

// textIsComparedAsTheServerDoes runs with each server's default collation: 0900_ai_ci, or general_ci.
func textIsComparedAsTheServerDoes(f *followed) {
	f.exec(spelledSchema)
	f.declare(sourceAt(f.url) + spelledSettings)
	f.sync()
	f.levelsEqualTheServersOwn()
	f.expect("SELECT owner, n FROM v_owner WHERE day = '2026-12-01' ORDER BY n", "ByteDance,300 ,400")
	f.expect("SELECT count(*) FROM v_city WHERE coalesce(filtered, 0) <> swiss", "0")

	f.exec("UPDATE apps SET owner = 'Google' WHERE app = 'tiktok'")
	f.recomputes("2026-12-01 2026-12-03", "sync", "--once")
	f.levelsEqualTheServersOwn()

	f.exec("ALTER TABLE visits MODIFY city VARCHAR(20) COLLATE utf8mb4_bin")
	f.sync()
	f.levelsEqualTheServersOwn()
	f.says("Everything agrees", exitDone, "rollup", "verify")
}

// The Swedish collation keeps ä and a apart in the lookup's key, although its name does not say so.
func aRowJoinsOneOfSeveralSpellings(f *followed) {
	f.exec(`CREATE TABLE visits (id INT PRIMARY KEY, day DATE, app VARCHAR(20), os INT, n INT);
		CREATE TABLE apps (app VARCHAR(20) COLLATE utf8mb4_swedish_ci, os INT, owner INT, PRIMARY KEY (app, os));
		INSERT INTO apps VALUES ('mäps', 1, 1), ('maps', 1, 2), ('Maps', 2, 3);
		INSERT INTO visits VALUES (1, '2026-12-01', 'mäps', 1, 1), (2, '2026-12-01', 'MAPS', 1, 10),
			(3, '2026-12-01', 'maps', 2, 100)`)
	f.declare(sourceAt(f.url) + `
tables: {visits: {source: ads, key: [id], date: day}, apps: {source: ads, key: [app, os]}}
rollups: {v: {from: visits, join: {apps: [app, os]}, metrics: {n: sum(n)}, levels: {owner: {by: [owner]}}}}`)
	f.sync()
	f.expect("SELECT owner, n FROM v_owner ORDER BY n", "1,1 2,10 3,100")
}
