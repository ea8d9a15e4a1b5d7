package main

import (
	"net/http"
	"strings"
	"testing"
)

func TestAnAudienceIsListedOverHTTP(t *testing.T) {
	t.Parallel()
	f := declare(t, "timezone: UTC\n")
	f.load("users.csv", "ssoid,tier", `"c ""d""",gold`, "a,gold", "b,free")
	admin, read := f.token("admin"), f.token("read")
	s := f.serve()
	rule := func(field, value string) string {
		return `{"statusConditions": [{"name": "equals", "field": "` + field + `", "value": "` + value + `"}]}`
	}
	for _, c := range []struct {
		query, token, body string
		status             int
		want               string
	}{
		{"", admin, rule("tier", "gold"), 200, `{"users":["a","c \"d\""],"count":2}`},
		{"", admin, rule("tier", "silver"), 200, `{"users":[],"count":0}`},
		{"?count=true", admin, rule("tier", "free"), 200, `{"count":1}`},
		{"?count=yes", admin, rule("tier", "free"), 400, "true or false"},
		{"", admin, rule("teir", "gold"), 400, "tier"},
		{"", admin, "{", 400, "detail"},
		{"", read, rule("tier", "gold"), 403, "admin"},
	} {
		r := s.expect(c.status, http.MethodPost, "/v1/audience"+c.query, c.token, c.body)
		if !strings.Contains(r.body, c.want) {
			t.Errorf("%s gave %s, without %s", c.body, r.body, c.want)
		}
	}
}
