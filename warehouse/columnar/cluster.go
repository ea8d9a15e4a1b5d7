package columnar

import (
	"cmp"
	"maps"
	"slices"

	"healthctl/internal/engine"
)

// rowGroupsOf cuts sorted rows into row groups.
func rowGroupsOf(c *chunk, rows []int32) (groups [][]int32) {
	parts := [][]int32{rows}
	if column := c.table.Index(c.table.ClusterBy); column >= 0 && len(rows) >= DayFileRows {
		parts = clusters(c, column, rows)
	}
	for _, part := range parts {
		count := ceilDiv(len(part), engine.RowGroupRows)
		groups = slices.AppendSeq(groups, slices.Chunk(part, ceilDiv(len(part), count)))
	}
	return groups
}

// clusters sorts rows by the text in a column, and keeps their order otherwise.
// The rows of a common text make one part. Rare texts share a part with their neighbours.
func clusters(c *chunk, column int, rows []int32) (parts [][]int32) {
	const commonRows = 4096
	byValue := map[Value][]int32{}
	for _, row := range rows {
		v := c.cell(row, column)
		byValue[v] = append(byValue[v], row)
	}
	textOf := func(v Value) string {
		if !v.Present() {
			return ""
		}
		return c.texts[column].Text(int(v))
	}
	byText := func(a, b Value) int { return cmp.Compare(textOf(a), textOf(b)) }
	for _, v := range slices.SortedFunc(maps.Keys(byValue), byText) {
		own, last := byValue[v], len(parts)-1
		if last >= 0 && len(own) < commonRows && len(parts[last]) < commonRows {
			parts[last] = append(parts[last], own...)
		} else {
			parts = append(parts, own)
		}
	}
	return parts
}
