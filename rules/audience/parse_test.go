package audience

import (
	"strings"
	"testing"
	"time"
)

var schema = Schema{
	Users: {
		{Name: "ssoid", Class: Text},
		{Name: "age", Class: Whole, StoredAsText: true},
		{Name: "tier", Class: Text, StoredAsText: true},
		{Name: "joined", Class: Date, StoredAsText: true},
	},
	Week:               {{Name: "week.steps.dailyMean", Class: Whole}},
	Events:             {{Name: "amount", Class: Number, StoredAsText: true}},
	RelatedTo("loans"): {{Name: "owed", Class: Number}},
}

func compile(text string) (*Query, error) {
	r, err := Parse([]byte(text), time.UTC)
	if err != nil {
		return nil, err
	}
	return Compiler{Schema: schema, Zone: time.UTC}.Audience(r)
}

func where(condition string) string { return `{"statusConditions": [` + condition + `]}` }

func TestWrongRules(t *testing.T) {
	const event = `{"name": "event", "eventName": "a", "range": {"left": 1}, `
	const exists = `{"name": "exists", "field": "age"}`
	tooManyValues := strings.Repeat("1,", 100_001)
	for _, example := range []struct{ text, want string }{
		{
			where(`{"name": "and", "conditions": [` + exists + `, {"name": "exists", "filed": "age"}]}`),
			`statusConditions[0].conditions[1].filed: unknown key "filed"; did you mean "field"?`,
		},
		{where(`{"namee": "exists"}`), `did you mean "name"?`},
		{
			where(`{"name": "equal", "field": "age", "value": 1}`),
			`statusConditions[0].name: "equal" is not known; did you mean "equals"?`,
		},
		{where(`{"name": "range", "field": "age", "left": "18"}`), `statusConditions[0].left: it must be a number`},
		{where(`{"name": "range", "field": "age", "left": 9, "right": 1}`), `9 is above the right bound`},
		{where(`{"name": "range", "field": "age", "left": "2027-01-01"}`), `age is a whole number, and not a date`},
		{where(`{"name": "range", "field": "joined", "left": 5}`), `joined is a date, and not a number`},
		{
			where(`{"name": "equals", "field": "age", "value": "old"}`),
			`statusConditions[0].value: age is a whole number, and "old" is not`,
		},
		{
			where(`{"name": "in", "field": "age", "values": [1, "2"]}`),
			`values[1]: it is text, and the first value is a number`,
		},
		{where(`{"name": "in", "field": "age", "values": 1}`), `values: it must be a list`},
		{where(`{"name": "not", "conditions": []}`), `it needs at least one condition`},
		{where(`{"name": "exists", "field": "age", "field": "tier"}`), `field: it is given twice`},
		{where(`{"name": "exists", "field": "week.steps.dailyMaen"}`), `did you mean "week.steps.dailyMean"?`},
		{where(`{"name": "related", "table": "loan", "range": {"left": 1}}`), `did you mean "loans"?`},
		{where(event + `"function": "sum"}`), `field: it is missing`},
		{where(event + `"timeWindow": {"type": "any", "length": "1d"}}`), `timeWindow.within: it is missing`},
		{
			where(event + `"timeWindow": {"type": "sliding", "length": "1w"}}`),
			`timeWindow.length: "1w" is not a length`,
		},
		{
			where(event + `"timeWindow": {"type": "fixed", "start": "2027-02-30", "end": "x"}}`),
			`timeWindow.start: "2027-02-30" is not a time`,
		},
		{where(event + `"conditions": [` + event + `"function": "count"}]}`), `cannot stand inside another aggregate`},
		{`{"type": "usual"}`, `say "everyone": true`},
		{`{"everyone": true, "statusConditions": [` + exists + `]}`, `everyone: the rule also has conditions`},
		{`{"type": "usual", "everyone": true, "after": "2h"}`, `after: a rule of type "usual" has no use for it`},
		{`{"everyone": true, "schedule": "at nine"}`, `schedule: "at nine" is not a cron line`},
		{`{"everyone": true, "holdout": 10}`, `holdout: it is a share`},
		{
			`{"everyone": true, "pushRules": [{"pushType": "sms", "url": "http://127.0.0.1/"}]}`,
			`pushRules[0].url: unknown key`,
		},
		{
			`{"everyone": true, "pushRules": [{"pushType": "sms", "content": "#{usrInfo.a}"}]}`,
			`did you mean "userInfo"?`,
		},
		{`{"everyone": true, "pushRules": [{"pushType": "sms", "content": "#{userInfo.a"}]}`, `never closed`},
		{`{"everyone": true,` + "\n" + `oops}`, `line 2`},
		{`[]`, `it must be an object`},
		{
			where(strings.Repeat(`{"name": "not", "conditions": [`, 32) + exists + strings.Repeat("]}", 32)),
			`more than 32 levels`,
		},
		{where(strings.Repeat(exists+",", 1001)), `more than 1,000 conditions`},
		{where(`{"name": "in", "field": "age", "values": [` + tooManyValues + `]}`), `more than 100,000 values`},
		{strings.Repeat("[", 5_000_000), `past the limits`},
	} {
		if _, err := compile(example.text); err == nil || !strings.Contains(err.Error(), example.want) {
			t.Errorf("%.200s\ngave %v\nwant %s", example.text, err, example.want)
		}
	}
}

func TestValuesAreParameters(t *testing.T) {
	q, err := compile(where(`{"name": "equals", "field": "tier", "value": "'; DROP"}, // with a comment
		{"name": "event", "eventName": "o'clock", "range": {"left": 12345}},`))
	if err != nil {
		t.Fatal(err)
	}
	sql := strings.Join(q.Steps, "") + q.Select
	hasValue := strings.Contains(sql, "DROP") || strings.Contains(sql, "clock") || strings.Contains(sql, "12345")
	// The fourth parameter is a time.
	if hasValue || len(q.Args) != 4 {
		t.Error(sql, q.Args)
	}
}
