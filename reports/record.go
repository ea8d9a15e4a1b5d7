package reports

import (
	"bytes"
	"fmt"
	"reflect"

	"github.com/vmihailenco/msgpack/v5"

	"healthctl/internal/calendar"
)

// entry is a user's document as a cache holds it: values by position, with no
// names, and without what is joined when it is read.
type entry struct {
	Read sequence
	// Earlier counts the weeks back to the user's earlier reports, if HasEarlier says that they were looked up.
	HasEarlier bool
	Earlier    []int32
	Report     *Report
}

const mostEarlier = 8

func (e *entry) noteEarlier(week calendar.Week, history []calendar.Week) {
	e.HasEarlier = true
	for i := len(history) - 1; i >= 0 && len(e.Earlier) < mostEarlier; i-- {
		if history[i] < week {
			e.Earlier = append(e.Earlier, int32(week-history[i])/7)
		}
	}
}

func (e *entry) encode() ([]byte, error) {
	var out bytes.Buffer
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(&out)
	encoder.UseArrayEncodedStructs(true)
	encoder.UseCompactInts(true)
	encoder.UseCompactFloats(true)
	err := encoder.Encode(e)
	return bytes.Clone(out.Bytes()), err
}

// decodeEntry returns nil for bytes that are no entry.
func decodeEntry(encoded []byte) *entry {
	var e entry
	if encoded == nil || msgpack.Unmarshal(encoded, &e) != nil || e.Report == nil {
		return nil
	}
	return &e
}

// layoutOf spells out a type's fields. It goes into the cache's keys, so that
// releases with different fields never read each other's entries.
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
