package segment

import (
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// eventOf returns the row of a batch's only call, which is received at noon UTC on 4 January 2027.
func eventOf(t *testing.T, batchFields, callFields string) string {
	t.Helper()
	body := `{` + batchFields + `"batch": [{"type": "screen", "userId": "ann", ` + callFields + `}]}`
	calls, err := Read([]byte(body), Batch, time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC))
	if err != nil {
		t.Fatal(err)
	}
	return calls.events.String()
}

func TestTheClientsClockIsCorrected(t *testing.T) {
	const sent, early = `"sentAt": "1970-01-01T10:00:00Z", `, `"1970-01-01T09:30:00Z"`
	for _, c := range []struct{ batch, call, want string }{
		{"", `"timestamp": ` + early, "1970-01-01T09:30:00Z"},
		{sent, `"timestamp": ` + early, "2027-01-04T11:30:00Z"},
		{"", sent + `"originalTimestamp": ` + early, "2027-01-04T11:30:00Z"},
		{`"sentAt": "2030-01-01T00:00:00Z", `, sent + `"timestamp": ` + early, "2027-01-04T11:30:00Z"},
		{sent, `"timestamp": null`, "2027-01-04T12:00:00Z"},
		{sent, `"timestamp": "2027-01-03T00:00:00Z", "originalTimestamp": ` + early, "2027-01-03T00:00:00Z"},
		{sent, `"timestamp": "1970-01-01T17:30:00.000+0800", "originalTimestamp": ` + early,
			"2027-01-04T19:30:00+08:00"},
		{`"sentAt": "2040-01-01T02:00:00+02:00", `, `"timestamp": "2039-12-31T23:59:59.25Z"`,
			"2027-01-04T11:59:59.25Z"},
		{`"sentAt": 1600000060000, `, `"timestamp": 1600000000`, "2027-01-04T11:59:00Z"},
		{`"sentAt": "2020-01-01T10:00:00", `, `"timestamp": "2020-01-01T09:00:00"`, "2027-01-04T11:00:00Z"},
		{sent, `"timestamp": "1970-01-01T17:00:00"`, "2027-01-04T19:00:00"},
		{`"sentAt": "0001-01-01T00:00:00Z", `, `"timestamp": ` + early, "1970-01-01T09:30:00Z"},
		{sent, `"timestamp": "soon"`, "soon"},
	} {
		if got := gjson.Get(eventOf(t, c.batch, c.call), "ts").String(); got != c.want {
			t.Errorf("%s%s gives %s, want %s", c.batch, c.call, got, c.want)
		}
	}
}

func TestAScreenKeepsItsNameAndItsProperties(t *testing.T) {
	for call, want := range map[string]string{
		`"name": "Home", "category": "Docs"`:             `"property_name":"Home","category":"Docs"`,
		`"name": "Home", "properties": {"name": "Home"}`: `"property_name":"Home"`,
		`"name": "Home", "properties": {"Name": "Ann"}`:  `"screen_name":"Home","property_name":"Ann"`,
	} {
		if got := eventOf(t, "", call); !strings.HasSuffix(got, `"id":null,`+want+"}\n") {
			t.Errorf("%s gives %s, want %s", call, got, want)
		}
	}
}
