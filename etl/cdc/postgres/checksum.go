package postgres

import (
	"context"
	"fmt"

	"healthctl/etl/cdc/change"
	"healthctl/internal/engine"
	"healthctl/warehouse"
)

// Checksum has the server add up the selected rows, as change.Checksum describes.
func (s *Server) Checksum(ctx context.Context, selection change.Selection) (change.Checksum, error) {
	// An array, unlike a function's arguments, may have more than 100 items.
	values := "ARRAY[" + engine.List(selection.Schema.Columns, checksumText) + "]"
	text := "array_to_string(" + values + ", chr(31), chr(30))"
	hash := "('x' || left(encode(sha256(convert_to(" + text + ", 'UTF8')), 'hex'), 15))::bit(60)::bigint"
	rows, args := selectionQuery(selection)
	query := fmt.Sprintf("SELECT count(*), coalesce(sum(%s) %% %d, 0) FROM (%s) selected",
		hash, change.ChecksumModulus, rows)
	var sum change.Checksum
	err := s.bulk.each(ctx, query, args, func(cells [][]byte) (err error) {
		sum, err = change.ParseChecksum(string(cells[0]), string(cells[1]))
		return err
	})
	return sum, err
}

func checksumText(c warehouse.Column) string {
	name := quote(c.Name)
	switch _, scale, exact := c.Type.Digits(); {
	case exact && c.Type != warehouse.Int:
		return fmt.Sprintf("round(%s, %d)::text", name, scale)
	case c.Type == warehouse.Float:
		// The mirror has the number that the text of a real stands for.
		x := name + "::text::float8"
		exponent := "floor(ln(abs(" + x + ")) * 1.44::float8)"
		return fmt.Sprintf(`CASE WHEN %[1]s = 0 THEN '0' WHEN abs(%[1]s) < 'Infinity'
			THEN %[2]s || ':' || (%[1]s / 2::float8 ^ %[2]s * 2::float8 ^ 55)::bigint END`, x, exponent)
	case c.Type == warehouse.Timestamp || c.Type == warehouse.Instant:
		return "to_char(" + name + ", 'YYYY-MM-DD HH24:MI:SS.US')"
	case c.Type == warehouse.Text:
		// A cast would drop the padding of a char(n), which the mirror has.
		return fmt.Sprintf(`CASE WHEN num_nulls(%[1]s) = 0 THEN concat(%[1]s) COLLATE "C" END`, name)
	default:
		return name + "::text"
	}
}

// HasSharedKey reports whether two rows have the same key.
func (s *Server) HasSharedKey(ctx context.Context, table string, key []string) (bool, error) {
	query := fmt.Sprintf("SELECT FROM %[1]s WHERE num_nulls(%[2]s) = 0 GROUP BY %[2]s HAVING count(*) > 1 LIMIT 1",
		quoteTable(table), engine.List(key, quote))
	rows, err := s.bulk.rows(ctx, query)
	return len(rows) > 0, err
}
