package reports

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	"github.com/vmihailenco/msgpack/v5"

	"healthctl/internal/calendar"
	"healthctl/reports/cache"
)

// record is a user's document as a cache holds it. Its encoding has the values by position, with no names.
// The population, the peers and the summaries are not in it, since they are joined each time that it is read.
type record struct {
	// Shape is the hash of the sections that give the positions their meaning. It is not in the cache's key,
	// so that erasing a user also evicts what was cached under other settings.
	Shape uint32
	// Read is the head of the invalidation log from before the document was read.
	Read cache.Sequence
	// Earlier counts the days back to the user's earlier reports of the same kind, and Next the days forward to the
	// next one, or is 0. HasEarlier says that both were looked up.
	HasEarlier bool
	Earlier    []int32
	Next       int32
	Document   *document
}

// encodedRecord is a record together with its encoding.
type encodedRecord struct {
	*record
	encoded []byte
}

const maxEarlier = 8

func (r *record) setNeighbours(period calendar.Period, history []calendar.Period) {
	r.HasEarlier = true
	for _, other := range slices.Backward(history) {
		switch {
		case other > period:
			r.Next = int32(other - period)
		case other < period && len(r.Earlier) < maxEarlier:
			r.Earlier = append(r.Earlier, int32(period-other))
		}
	}
}

func (r *record) encode() ([]byte, error) {
	var out bytes.Buffer
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(&out)
	encoder.UseArrayEncodedStructs(true)
	encoder.UseCompactInts(true)
	encoder.UseCompactFloats(true)
	err := encoder.Encode(r)
	return bytes.Clone(out.Bytes()), err
}

// decodeRecord returns nil for bytes that are not a record of this shape.
func (s *shape) decodeRecord(encoded []byte) *record {
	var r record
	if encoded == nil || msgpack.Unmarshal(encoded, &r) != nil || r.Shape != s.hash {
		return nil
	}
	if r.Document == nil || len(r.Document.Untyped) != len(s.untyped) {
		return nil
	}
	return &r
}

// recordLayout goes into the cache's keys, so renaming any field of a record or a document empties the cache.
var recordLayout = layoutOf(reflect.TypeFor[record]())

// layoutOf describes a type's fields.
func layoutOf(t reflect.Type) (layout string) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return layoutOf(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			layout += fmt.Sprintf("%s(%s)", f.Name, layoutOf(f.Type))
		}
	}
	return layout + t.Kind().String()
}
