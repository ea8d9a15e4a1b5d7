package collate_test

import (
	"strings"
	"testing"

	"healthctl/internal/engine"
	"healthctl/rollup/collate"
)

func answerer(t *testing.T) func(query string) string {
	db, err := engine.Open(engine.Options{Memory: 256 << 20, SpillDir: t.TempDir(), Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return func(query string) string {
		t.Helper()
		values, err := engine.Column[string](t.Context(), db, "SELECT coalesce(("+query+"\n)::VARCHAR, 'null')")
		if err != nil {
			t.Fatalf("%s: %v", query, err)
		}
		return values[0]
	}
}

func TestACollationsNameSaysWhatIsEqual(t *testing.T) {
	answer := answerer(t)
	pairs := []string{"a=A", "e=é", "a=a ", "ss=ß", "е=ё", "α=ά", "и=й", "कल=कुल", "ปา=ป่า", "éи=éй", "= "}
	for collation, want := range map[string]string{
		"":                         "",
		"utf8mb4_0900_bin":         "",
		"utf8mb4_nopad_bin":        "",
		"utf8mb4_bin":              "a=a |= ",
		"utf8mb4_0900_as_ci":       "a=A",
		"utf8mb4_0900_ai_ci":       "a=A|e=é|ss=ß|е=ё|α=ά",
		"utf8mb4_general_ci":       "a=A|e=é|a=a |е=ё|α=ά|= ",
		"utf8mb4_general_nopad_ci": "a=A|e=é|е=ё|α=ά",
		"utf8mb4_uca1400_ai_cs":    "e=é|a=a |ss=ß|е=ё|α=ά|= ",
	} {
		rule := collate.RuleOf(collation)
		var equal []string
		for _, pair := range pairs {
			a, b, _ := strings.Cut(pair, "=")
			if answer(rule.Key(engine.Text(a))+" = "+rule.Key(engine.Text(b))) == "true" {
				equal = append(equal, pair)
			}
		}
		if got := strings.Join(equal, "|"); got != want {
			t.Errorf("%s: got %q, want %q", collation, got, want)
		}
	}
}

// resolver knows city, which ignores case and accents, and code, which goes by bytes.
func resolver(city *collate.Column) collate.Resolver {
	city.Rule = collate.RuleOf("utf8mb4_0900_ai_ci")
	columns := map[string]*collate.Column{"city": city, "code": {}}
	return func(_, name string) *collate.Column { return columns[strings.ToLower(name)] }
}

func TestRewrittenMetricsFollowTheCollation(t *testing.T) {
	answer := answerer(t)
	const from = `
		FROM (VALUES ('oslo', 'a', 1), ('Oslo', 'A', 2), ('Róme', 'a', 4), ('rome', 'a', 8), (NULL, 'a', 16))
		t(city, code, n)`
	for metric, want := range map[string]string{
		`count(DISTINCT city)`:                                             "2",
		`COUNT(distinct(t."City")) -- it's a comment)`:                     "2",
		`count(DISTINCT code)`:                                             "2",
		`count(DISTINCT (city, code))`:                                     "4",
		`count(DISTINCT city || '!') * 10`:                                 "20",
		`count(DISTINCT CASE WHEN city = 'OSLO' THEN code END)`:            "2",
		`approx_count_distinct(city)`:                                      "2",
		`sum(n) FILTER (WHERE city='OSLO')`:                                "3",
		`sum(n) FILTER (WHERE'ROME'<>city)`:                                "3",
		`sum(n) FILTER (WHERE city NOT IN ('OSLO', 'it''s'))`:              "12",
		`sum(n) FILTER (WHERE code = 'A')`:                                 "2",
		`sum(n) FILTER (WHERE city = 'O' || 'slo')`:                        "2",
		`sum(CASE city WHEN 'OSLO' THEN 1 WHEN 'ROME' THEN 10 END)`:        "22",
		`sum(n) FILTER (WHERE coalesce(city, 'rome') = 'ROME')`:            "28",
		`sum(n) FILTER (WHERE left(trim(city), 2) IN ('RO'))`:              "12",
		`sum(n) FILTER (WHERE city IS DISTINCT FROM 'OSLO')`:               "28",
		`sum(n) FILTER (WHERE upper(code) = 'a')`:                          "null",
		`sum(n) FILTER (WHERE nullif(city, 'OSLO') = 'ROME')`:              "12",
		`count(nullif(city, 'OSLO'))`:                                      "2",
		`count(DISTINCT nullif(city, 'OSLO'))`:                             "1",
		`max('city = ''x''')`:                                              "city = 'x'",
		`string_agg(DISTINCT city, '/' ORDER BY city DESC)`:                "Róme/Oslo",
		`string_agg(DISTINCT city) FILTER (WHERE n <> 2)`:                  "Róme,oslo",
		`len(list(DISTINCT city) FILTER (WHERE city IN ('OSLO', 'Bern')))`: "1",
		`list(DISTINCT city) FILTER (WHERE n > 99)`:                        "null",
	} {
		rewritten := collate.RewriteAggregate(metric, resolver(&collate.Column{Collides: true}), nil)
		if got := answer("SELECT " + rewritten + from); got != want {
			t.Errorf("%s: got %s, want %s", metric, got, want)
		}
	}
}

func TestAColumnWithOneSpellingOfEachValueIsLeftAsItIs(t *testing.T) {
	for metric, used := range map[string]bool{
		"count(DISTINCT city) /* ) */ + 1.5e3":  true,
		"sum(n) FILTER (WHERE city IN ('a'))\n": true,
		"max(city)":                             false,
		"sum(n)) + (":                           false,
		"max('unclosed":                         false,
	} {
		city := &collate.Column{}
		if got := collate.RewriteAggregate(metric, resolver(city), nil); got != metric || city.Used != used {
			t.Errorf("%q: got %q, used %v", metric, got, city.Used)
		}
	}
}
