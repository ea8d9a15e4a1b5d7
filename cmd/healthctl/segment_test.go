package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatSegmentsLibrariesSend(t *testing.T) {
	t.Parallel()
	f := declare(t, "timezone: UTC\n")
	f.line("init")
	token := f.token("ingest")
	s := f.serve()
	post := func(path, body, counts string) {
		t.Helper()
		r := s.expect(200, "POST", "/v1/"+path, "", `{"writeKey": "`+token+`", `+body+`}`)
		c := decoded[struct{ Rows, Rejected, Skipped int }](t, r.body)
		if got := fmt.Sprint(c.Rows, c.Rejected, c.Skipped); got != counts {
			t.Errorf("%s gave %s, want the counts %s", path, r.body, counts)
		}
	}
	for _, path := range []string{"batch", "b", "import", "import/"} {
		post(path, `"batch": [{"type": "track", "userId": "ann", "event": "login"}]`, "1 0 0")
	}
	for _, path := range []string{"t", "page", "p", "screen", "s", "i"} {
		post(path, `"userId": "bob", "event": "login", "name": "Home", "category": "Docs"`, "1 0 0")
		post(path, `"userId": null, "anonymousId": "x", "event": "login"`, "0 1 1")
	}
	for _, path := range []string{"group", "g", "alias", "a"} {
		post(path, `"userId": "bob"`, "0 1 1")
	}
	const notKept = `{"type": "page", "userId": "", "anonymousId": "x"}, {"type": "alias", "userId": "bob"}`
	post("b", `"batch": [`+notKept+`]`, "0 2 2")
	post("b", `"batch": [`+notKept+`, {"type": "trick", "userId": "bob"}]`, "0 3 2")
	s.expect(400, "POST", "/v1/b", token, `{"batch": [{"type": "trick", "userId": "bob"}]}`)
	s.expect(401, "POST", "/v1/group", "", `{"userId": "bob"}`)
	f.expect("SELECT ssoid, name, property_name, category, count(*) FROM events GROUP BY ALL ORDER BY ALL",
		"ann,login,,,4 bob,login,,,1 bob,page,Home,Docs,2 bob,screen,Home,Docs,2")

	t.Log("a device whose clock says 2009 sends an event of two days ago, and then sends it again")
	late := `"sentAt": "2009-05-03T10:00:00Z", "batch": [{"type": "track", "userId": "cy", "event": "walk", ` +
		`"messageId": "m", "timestamp": "2009-05-01T10:00:00Z"}]`
	post("import", late, "1 0 0")
	post("import", strings.Replace(late, "03T10:00", "03T10:05", 1), "1 0 0")
	f.expect("SELECT round((SELECT epoch(max(ts)) FROM events) / 86400 - epoch(ts) / 86400)::INT "+
		"FROM events WHERE ssoid = 'cy'", "2")
}
