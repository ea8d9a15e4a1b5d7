package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"healthctl/internal/engine"
	"healthctl/sections"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// typedUsers returns a query for some rows of users, in which each attribute has the given type.
func typedUsers(attributes []warehouse.Attribute, rows string) string {
	columns := []string{warehouse.Names(tables.Users.Columns)}
	for _, a := range attributes {
		if a.Name == "period_start" {
			// In a key, that name is the first day of the period.
			continue
		}
		const typed = "TRY_CAST(%[1]s AS %[2]s) AS %[1]s"
		columns = append(columns, fmt.Sprintf(typed, engine.Name(a.Name), cmp.Or(a.Type, warehouse.Text)))
	}
	return "SELECT " + commas(columns) + " FROM (" + rows + ")"
}

// checkPeers reports the first of some keys that the users' columns do not allow.
func (r *run) checkPeers(ctx context.Context, keys ...sections.PeerKey) error {
	users := typedUsers(r.attributes, noRows(r.tx.Columns(tables.Users)))
	rows := "(SELECT *, DATE '2000-01-01' AS period_start FROM (" + users + "))"
	var all []expression
	for _, key := range keys {
		all = append(all, expression{name: "peers." + key.Name, line: key.Line, text: key.SQL, rows: rows})
	}
	return r.pipeline.check(ctx, all)
}

// typeAttributes chooses the types in which the keys of the peers read the users' attributes, and checks the keys.
//
// One value such as "unknown" makes a column of years text, and must not stop everyone's reports. So a key
// that does not work on text reads its columns as what most of their values are. The other values are NULL.
func (r *run) typeAttributes(ctx context.Context) error {
	r.attributes = slices.Clone(r.tx.Metadata(tables.Users).Attributes)
	keys := r.pipeline.set.Peers
	if err := r.checkPeers(ctx, keys...); !isInSettings(err) {
		return err
	}
	for _, key := range keys {
		err := r.checkPeers(ctx, key)
		if isInSettings(err) {
			err = r.retypeTextIn(ctx, key)
		}
		if err != nil {
			return err
		}
	}
	return r.checkPeers(ctx, keys...)
}

func isInSettings(err error) bool {
	_, is := errors.AsType[*sections.Error](err)
	return is
}

// usualType is a query for the type of at least half of a column's values.
const usualType = `
	SELECT CASE WHEN 2 * numbers >= filled AND whole_numbers = numbers THEN 'BIGINT'
	            WHEN 2 * numbers >= filled THEN 'DOUBLE'
	            WHEN 2 * dates >= filled THEN 'DATE' ELSE 'VARCHAR' END
	FROM (SELECT count(value) AS filled, count(TRY_CAST(value AS DOUBLE)) AS numbers,
	             count(*) FILTER (regexp_full_match(value, '-?\d+')) AS whole_numbers,
	             count(TRY_CAST(value AS DATE)) AS dates
	      FROM (SELECT %s AS value FROM (%s)))`

func (r *run) retypeTextIn(ctx context.Context, key sections.PeerKey) error {
	e, err := r.Warehouse.Engine()
	if err != nil {
		return err
	}
	for i, a := range r.attributes {
		name := regexp.MustCompile(`(?i)\b` + regexp.QuoteMeta(a.Name) + `\b`)
		if cmp.Or(a.Type, warehouse.Text) != warehouse.Text || !name.MatchString(key.SQL) {
			continue
		}
		query := fmt.Sprintf(usualType, engine.Name(a.Name), r.tx.Rows(tables.Users, warehouse.Region{}))
		types, err := engine.Column[string](ctx, e, query)
		if err != nil {
			return err
		}
		r.attributes[i].Type = warehouse.Type(types[0])
	}
	return nil
}
