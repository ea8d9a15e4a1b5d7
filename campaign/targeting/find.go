package campaign

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"healthctl/internal/engine"
	"healthctl/rules/audience"
)

// ask compiles a rule against the present facts, refuses it if the data shows it to be wrong, and runs work.
func (f Finder) ask(ctx context.Context, compile func(*facts) (*audience.Query, error), work func(*facts, *audience.Query) error) (err error) {
	k, err := f.facts(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, k.Close()) }()
	q, err := compile(k)
	if err != nil {
		return err
	}
	if _, err := k.settle(ctx, q.Doubts); err != nil {
		return err
	}
	return work(k, q)
}

func audienceOf(r *audience.Rule, fields ...audience.Field) func(*facts) (*audience.Query, error) {
	return func(k *facts) (*audience.Query, error) { return k.Audience(r, fields...) }
}

// Count returns how many users match a rule's conditions.
func (f Finder) Count(ctx context.Context, r *audience.Rule) (n int64, err error) {
	err = f.ask(ctx, audienceOf(r), func(k *facts, q *audience.Query) error {
		return k.engine.Each(ctx, "SELECT count(*) FROM ("+k.statement(q, scope{}, nil, nil)+")", []any{&n}, func() error { return nil }, q.Args...)
	})
	return n, err
}

// Each visits the matching users, in the byte order of their ids.
func (f Finder) Each(ctx context.Context, r *audience.Rule, visit func(ssoid string) error) error {
	return f.ask(ctx, audienceOf(r), func(k *facts, q *audience.Query) error {
		var ssoid string
		return k.engine.Each(ctx, k.statement(q, scope{}, nil, nil)+"\nORDER BY 1", []any{&ssoid}, func() error { return visit(ssoid) }, q.Args...)
	})
}

// Verdict is what one condition says of one user.
type Verdict struct {
	Path      string `json:"path"`
	Condition string `json:"condition"`
	// Depth counts the groups that it stands in.
	Depth int  `json:"depth"`
	Holds bool `json:"holds"`
	// Value is what was tested; nil for a group, and where it is missing.
	Value *string `json:"value,omitempty"`
}

// Explanation is why a user matches or not.
type Explanation struct {
	SSOID      string    `json:"ssoid"`
	Matches    bool      `json:"matches"`
	Conditions []Verdict `json:"conditions"`
}

// Outline says a rule's conditions in words, with no verdict yet.
func Outline(r *audience.Rule) []Verdict {
	outline := []Verdict{}
	r.Walk(func(c *audience.Condition, depth int) {
		outline = append(outline, Verdict{Path: c.Path, Condition: c.String(), Depth: depth})
	})
	return outline
}

// Explain tests each condition on one user.
func (f Finder) Explain(ctx context.Context, r *audience.Rule, ssoid string) (Explanation, error) {
	e := Explanation{SSOID: ssoid, Conditions: Outline(r)}
	dest, values := []any{&e.Matches}, make([]sql.Null[string], len(e.Conditions))
	for i := range e.Conditions {
		dest = append(dest, &e.Conditions[i].Holds, &values[i])
	}
	unknown := fmt.Errorf("there is no user %q in users, events or any report", ssoid)
	err := f.ask(ctx, func(k *facts) (*audience.Query, error) { return k.Explanation(r) }, func(k *facts, q *audience.Query) error {
		statement := k.statement(q, among(q, []string{ssoid}), nil, nil)
		return k.engine.Each(ctx, statement, dest, func() error {
			unknown = nil
			return nil
		}, q.Args...)
	})
	for i, v := range values {
		if v.Valid {
			e.Conditions[i].Value = &v.V
		}
	}
	if err != nil {
		return e, err
	}
	return e, unknown
}

// SQL returns a rule's query over plain table names, and its parameters.
func (f Finder) SQL(ctx context.Context, r *audience.Rule) (q *audience.Query, err error) {
	err = f.ask(ctx, audienceOf(r), func(_ *facts, compiled *audience.Query) error {
		q = compiled
		return nil
	})
	return q, err
}

// Vocabulary is what rules can speak of.
type Vocabulary struct {
	Fields audience.Schema `json:"fields"`
	Events []string        `json:"events"`
}

// Vocabulary lists the fields, and the most common events.
func (f Finder) Vocabulary(ctx context.Context) (v Vocabulary, err error) {
	k, err := f.facts(ctx)
	if err != nil {
		return v, err
	}
	v.Fields = k.Schema
	v.Events, err = k.eventNames(ctx)
	return v, errors.Join(err, k.Close())
}

// Values returns the most common values of a field, for a form to offer.
func (f Finder) Values(ctx context.Context, r audience.Relation, field string) (values []string, err error) {
	k, err := f.facts(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, k.Close()) }()
	column, known := k.Schema.Find(r, field)
	if !known {
		return nil, nil
	}
	rows := k.rows(r, audience.Needs{Columns: map[audience.Relation][]string{r: {column.Name}}}, scope{})
	return engine.Column[string](ctx, k.engine, fmt.Sprintf(`SELECT CAST(value AS VARCHAR) FROM (SELECT %[1]s AS value FROM (%[2]s) WHERE %[1]s IS NOT NULL LIMIT 200000)
		GROUP BY value HAVING count(*) > 1 ORDER BY count(*) DESC, value LIMIT 30`, engine.Name(column.Name), rows))
}
