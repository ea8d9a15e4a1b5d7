package columnar_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"healthctl/internal/batches"
	"healthctl/internal/calendar"
	"healthctl/warehouse/columnar"
	"healthctl/warehouse/schema"
)

var samples = &schema.Table{
	Key: []string{"user", "device", "at"}, ShardKey: "user", Time: "at",
	Columns: []schema.Column{
		{Name: "user", Type: schema.Text, NotNull: true},
		{Name: "device", Type: schema.Text, NotNull: true},
		{Name: "at", Type: schema.Instant, NotNull: true},
		{Name: "amount", Type: schema.Float},
	},
}

type key struct {
	user, device string
	at           calendar.Micros
}

// content has an amount of zero and an empty note for none.
type content struct {
	amount  float64
	note    string
	deleted bool
}

type sample struct {
	key
	content
}

// randomSamples returns two large days and some small ones. Many keys come twice, and only late rows have a note.
func randomSamples(r *rand.Rand) []sample {
	rows := make([]sample, 60_000)
	for i := range rows {
		day := r.IntN(2)
		if r.IntN(20) == 0 {
			day = r.IntN(9) - 4
		}
		at := calendar.Micros(day)*calendar.FullDay + calendar.Micros(r.IntN(24))*calendar.Hour
		rows[i].key = key{strconv.Itoa(r.IntN(2000)), strconv.Itoa(r.IntN(3)), at}
		rows[i].content = content{amount: float64(r.IntN(50)) / 4}
		if r.IntN(50) == 0 {
			rows[i].content = content{deleted: true}
		}
	}
	return rows
}

// folder takes a writer's files.
type folder struct {
	dir     string
	mu      sync.Mutex
	begun   int
	added   []string
	scratch []string
}

func (f *folder) files() columnar.Files {
	newName := func(list *[]string) string {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.begun++
		name := filepath.Join(f.dir, fmt.Sprintf("%05d", f.begun))
		*list = append(*list, name)
		return name
	}
	return columnar.Files{
		New: func() (string, string, error) {
			name := newName(new([]string))
			return name, name, nil
		},
		Add: func(name string) error {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.added = append(f.added, name)
			return nil
		},
		Newest:  func(*calendar.Micros) {},
		Scratch: func() (string, error) { return newName(&f.scratch), nil },
	}
}

// writeSamples gives the second half of the rows a note, in a column that is added then.
func writeSamples(t *testing.T, w *columnar.Writer, rows []sample) {
	noteAt := -1
	for i := range rows {
		s := &rows[i]
		if i == len(rows)/2 {
			noteAt = w.AddAttribute("note")
		}
		row, err := w.Row(s.user)
		if err != nil {
			t.Fatal(err)
		}
		row[1], row[2] = w.Text(1, s.device), columnar.Value(s.at)
		if s.amount != 0 {
			row[3] = columnar.FloatValue(s.amount)
		}
		if noteAt >= 0 && i%3 == 0 && !s.deleted {
			s.note = fmt.Sprint("note ", i%100)
			row[noteAt] = w.Text(noteAt, s.note)
		}
		w.Append(s.deleted)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
}

func readSamples(t *testing.T, path string) (rows []sample) {
	file, err := batches.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	err = file.Each(t.Context(), 10_000, func(batch arrow.RecordBatch) error {
		for row := range int(batch.NumRows()) {
			var s sample
			for i, column := range batch.Columns() {
				if column.IsValid(row) {
					s.set(batch.ColumnName(i), column, row)
				}
			}
			rows = append(rows, s)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func (s *sample) set(name string, column arrow.Array, row int) {
	switch name {
	case "user":
		s.user = column.ValueStr(row)
	case "device":
		s.device = column.ValueStr(row)
	case "note":
		s.note = column.ValueStr(row)
	case "at":
		s.at = calendar.Micros(column.(*array.Timestamp).Value(row))
	case "amount":
		s.amount = column.(*array.Float64).Value(row)
	case schema.DeletedColumn:
		s.deleted = column.(*array.Boolean).Value(row)
	}
}

func TestInAnyOrderAndAnyMemoryTheLastRowOfEachKeyWins(t *testing.T) {
	byUser := func(a, b sample) int { return cmp.Compare(a.user, b.user) }
	byTime := func(a, b sample) int { return cmp.Compare(a.at, b.at) }
	byTimeAndUser := func(a, b sample) int { return cmp.Or(byTime(a, b), byUser(a, b)) }
	const ample = 1 << 30
	for seed, c := range []struct {
		name                      string
		order                     func(a, b sample) int
		chunkBytes, shardKeyBytes int
		spills, sharesKeys        bool
	}{
		{"one chunk", byTime, ample, ample, false, false},
		{"by user", byUser, 1 << 20, ample, false, false},
		{"by time", byTime, 1 << 20, ample, true, false},
		{"by time and user", byTimeAndUser, 40 << 10, ample, true, false},
		{"in no order", func(_, _ sample) int { return 0 }, 1 << 20, ample, true, false},
		{"with more users than fit", func(_, _ sample) int { return 0 }, 256 << 10, 10 << 10, true, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			rows := randomSamples(rand.New(rand.NewPCG(uint64(seed), 0)))
			slices.SortStableFunc(rows, c.order)
			out := &folder{dir: t.TempDir()}
			options := columnar.Options{
				ChunkBytes: c.chunkBytes, ShardKeyBytes: c.shardKeyBytes, Workers: 2, Clock: time.Now,
			}
			writeSamples(t, columnar.NewWriter(samples, out.files(), options), rows)
			want := map[key]content{}
			for _, s := range rows {
				want[s.key] = s.content
			}
			got, stored := out.latest(t)
			if !maps.Equal(got, want) {
				t.Errorf("the files have %d keys, and not the %d last rows", len(got), len(want))
			}
			if sharesKeys := stored > len(got); sharesKeys != c.sharesKeys {
				t.Errorf("the files have %d rows for %d keys", stored, len(got))
			}
			if entries, _ := os.ReadDir(out.dir); len(entries) != len(out.added) || c.spills != (out.scratch != nil) {
				t.Errorf("%d files are left of %d, with %d scratch files",
					len(entries), len(out.added), len(out.scratch))
			}
		})
	}
}

// latest returns the row of each key in the file that was begun last, and the number of all rows.
func (f *folder) latest(t *testing.T) (latest map[key]content, stored int) {
	latest = map[key]content{}
	for _, path := range slices.Sorted(slices.Values(f.added)) {
		rows := readSamples(t, path)
		inOrder := slices.IsSortedFunc(rows, func(a, b sample) int {
			return cmp.Or(cmp.Compare(a.at.Day(), b.at.Day()), cmp.Compare(a.user, b.user), cmp.Compare(a.at, b.at))
		})
		if !inOrder {
			t.Errorf("%s is not in order", path)
		}
		seen := map[key]bool{}
		for _, s := range rows {
			if seen[s.key] {
				t.Fatalf("%s has %v twice", path, s.key)
			}
			seen[s.key] = true
			latest[s.key] = s.content
		}
		stored += len(rows)
	}
	return latest, stored
}
