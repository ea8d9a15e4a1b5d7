package columnar

import (
	"slices"

	"healthctl/internal/intern"
)

// BeginRows begins several rows, to be stored by AppendColumns, and returns the entry of each one's shard key.
// It returns fewer where the chunk may have to end. The next row must then be begun by Row.
func (w *Writer) BeginRows(shardKeys []string) []intern.Entry {
	c := w.gathering
	room := (w.limit() - w.size()) / (8 * len(c.columns))
	shardKeys = shardKeys[:max(0, min(room, len(shardKeys)))]
	if !w.spills && w.ordered+len(shardKeys) >= longRunRows {
		shardKeys = inOrder(w.lastOwner, shardKeys)
	}
	d := &w.texts[c.shardKey]
	w.owners = w.owners[:0]
	for some := range slices.Chunk(shardKeys, intern.BatchTexts) {
		w.owners = d.FindAll(w.owners, some)
	}
	for i, owner := range w.owners {
		if owner == nil {
			w.Text(c.shardKey, shardKeys[i])
			w.owners[i] = d.last
		}
	}
	return w.owners
}

// inOrder returns the first texts, as far as they do not go backwards from an earlier one.
func inOrder(earlier string, texts []string) []string {
	for i, text := range texts {
		if text < earlier {
			return texts[:i]
		}
		earlier = text
	}
	return texts
}

// AppendColumns stores the first n of the rows that BeginRows began. columns has a list of cells
// for each column, or nil for one that is empty throughout.
func (w *Writer) AppendColumns(columns [][]Value, n int) {
	c := w.gathering
	width := len(c.columns)
	first := len(c.cells)
	for range n {
		c.nextRow(w.options.ChunkBytes)
		c.cells = c.cells[:len(c.cells)+width]
	}
	target := c.cells[first:]
	for column, cells := range columns {
		for row, v := range cells[:min(n, len(cells))] {
			target[row*width+column] = v
		}
	}
	if !w.spills {
		for _, owner := range w.owners[:n] {
			w.noteOrder(owner.Text())
		}
	}
}
