package messages

import (
	"testing"

	"healthctl/etl/cdc/change"
	"healthctl/warehouse"
)

func FuzzMessages(f *testing.F) {
	for _, text := range []string{
		`{"type": "UPDATE", "database": "ads", "table": "stats",
			"mysqlType": {"id": "int(11) unsigned", "spend": "decimal(12,2)"},
			"data": [{"id": "1", "spend": "2.50"}], "old": [{"spend": "1"}]}`,
		`{"type": "ALTER", "database": "ads", "table": "stats",
			"sql": "ALTER TABLE ads.stats /*!50100 DROP PARTITION p0 */, RENAME COLUMN a TO b"}`,
		`{"type": "QUERY", "database": "ads", "sql": "SET STATEMENT a = 1 FOR DROP DATABASE ads"}`,
		`{"op": "u", "source": {"db": "ads", "table": "stats"}, "before": {"id": 1}, "after": {"id": 2, "day": 20000}}`,
		`{"schema": {"fields": [{"field": "after", "fields": [
			{"field": "spend", "type": "bytes",
				"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}},
			{"field": "at", "type": "int64", "name": "io.debezium.time.MicroTimestamp"}]}]},
			"payload": {"op": "c", "source": {"db": "ads", "table": "stats"},
				"after": {"spend": "APo=", "at": 1775377800000000}}}`,
		`{"id": 1, "deleted": true, "tags": ["a"]}`,
	} {
		f.Add(text)
	}
	declared := map[string][]warehouse.Column{"stats": {{Name: "day", Type: warehouse.Date}}}
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range []Format{Canal, Debezium, JSON} {
			d := Decoder{Format: format, Declared: declared}
			message, err := d.Decode(text)
			if err != nil && len(message.Rows) > 0 {
				t.Errorf("%s: rows come with %v", format, err)
			}
			for _, row := range message.Rows {
				for _, values := range [][]change.Value{row.Before, row.After} {
					if row.Shape.Table != "stats" || values != nil && len(values) != len(row.Shape.Columns) {
						t.Errorf("%s: %v do not fit %v", format, values, row.Shape)
					}
				}
			}
		}
	})
}
