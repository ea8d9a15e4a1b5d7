package etl

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/text/encoding/htmlindex"

	"healthctl/etl/cdc/messages"
	"healthctl/etl/parse"
	"healthctl/warehouse/tables"
)

// receipt records that some bytes were loaded, and how they were read. Bytes that were read in several
// ways have a receipt for each. It holds no name, header or value in the clear, since any may be a user's id.
type receipt struct {
	// ID stands for this content in the records of names and paths.
	ID string `json:"id"`
	// Hint is the table that the options or the file's name pointed to, and Tables are those that it filled.
	Hint   string          `json:"hint,omitempty"`
	Tables []string        `json:"tables,omitempty"`
	Format messages.Format `json:"format,omitempty"`
	// Partitions is a hash of the file's key=value folders, and Mapping of the --map and --set that applied to it.
	Partitions string `json:"partitions"`
	Mapping    string `json:"mapping"`
	// Headers holds a short hash of each header.
	Headers []string `json:"headers,omitempty"`

	DateOrder parse.Finding[parse.DateOrder]   `json:"dateOrder,omitzero"`
	Decimal   parse.Finding[parse.DecimalMark] `json:"decimal,omitzero"`
	// Encoding is empty unless --encoding decided what the text says. AlsoUTF8 says that it can be read without.
	Encoding string `json:"encoding,omitempty"`
	AlsoUTF8 bool   `json:"alsoUTF8,omitempty"`

	// WithoutIDs says that it has events without an id, which a second load would double.
	WithoutIDs bool `json:"withoutIds,omitempty"`
	// LastEvent is the last of them.
	LastEvent *eventKey `json:"lastEvent,omitempty"`
	// Outline is set for such content too.
	Outline *outline `json:"outline,omitempty"`
	// Format1 names the receipt of format 1 that this one was made from.
	Format1 string `json:"format1,omitempty"`

	// Loads lists the latest files that loaded this content, and Touches those that were written again with it.
	Loads   []fileVersion `json:"loads"`
	Touches []fileVersion `json:"touches,omitempty"`
}

// fileTime is nanoseconds on the clock that dates files. It is never the warehouse's clock, which --now sets.
type fileTime int64

// fileVersion is a file as an ingest met it.
type fileVersion struct {
	Modified fileTime `json:"modified"`
	At       fileTime `json:"at"`
	// Packed says that Modified is the time of its archive.
	Packed bool `json:"packed,omitempty"`
}

// withVersion adds to a list, and bounds it for content that is written again and again.
func withVersion(versions []fileVersion, v fileVersion) []fileVersion {
	const kept = 32
	versions = append(versions, v)
	return versions[max(0, len(versions)-kept):]
}

// readsAlike reports whether a file, whose bytes have the digest d, would be read as they were for this receipt.
func (r *receipt) readsAlike(f candidate, d digest) bool {
	return r.Format == f.Format && r.hasTableOf(f) &&
		r.Partitions == saltedHash(d, f.partitions...) &&
		r.Mapping == saltedHash(d, r.mappingOf(f.ReadOptions)...) &&
		r.DateOrder.Allows(f.DateOrder) && r.Decimal.Allows(f.Decimal) && r.allowsEncoding(f.Encoding)
}

func (r *receipt) hasTableOf(f candidate) bool {
	if f.hint == r.Hint || f.hint == "" {
		return true
	}
	// Without a hint the content chose its tables, and only --table can overrule that.
	return r.Hint == "" && (f.Table == "" || r.Format1 != "" || slices.Equal(r.Tables, []string{f.Table}))
}

func (r *receipt) allowsEncoding(given string) bool {
	switch {
	case r.Encoding == "":
		return true
	case given == "":
		return !r.AlsoUTF8
	}
	return canonicalEncoding(given) == r.Encoding
}

// canonicalEncoding returns one name for all those of an encoding, or "" for none.
func canonicalEncoding(name string) string {
	named, err := htmlindex.Get(name)
	if err != nil {
		return ""
	}
	canonical, _ := htmlindex.Name(named) // every encoding of the index has a name
	return canonical
}

// mappingOf returns those of the options --map and --set that have an effect on this content, in one spelling.
func (r *receipt) mappingOf(options ReadOptions) []string {
	var mapping []string
	for target, header := range options.Map {
		present := r.Format1 != "" || slices.Contains(r.Headers, headerHash(header))
		if column := r.columnFor(target); present && column != "" && column != squash(header) {
			mapping = append(mapping, "map "+column+"="+squash(header))
		}
	}
	for target, value := range options.Set {
		if column := r.columnFor(target); column != "" {
			mapping = append(mapping, "set "+column+"="+value)
		}
	}
	slices.Sort(mapping)
	return mapping
}

// columnFor returns the column that an option names, or "" if none of the content's tables has a place for it.
func (r *receipt) columnFor(target string) string {
	hasPlace := func(table string) bool {
		t := tables.Find(tables.Raw, table)
		return t == nil || t.Open || inputColumn(t, target) != ""
	}
	if len(r.Tables) > 0 && !slices.ContainsFunc(r.Tables, hasPlace) {
		return ""
	}
	return squash(target)
}

func (r *receipt) isOfEvents() bool { return slices.Equal(r.Tables, []string{tables.Events.Name}) }

// newReceipt describes what a loader has read. prefix is the receipt of the lines that it passed over, if any.
func (l *loader) newReceipt(f candidate, d digest, prefix *receipt) *receipt {
	r := &receipt{
		Hint: f.hint, Tables: l.result.Tables, Format: f.Format, Partitions: saltedHash(d, f.partitions...),
		DateOrder: l.times.Finding(), Decimal: l.numbers.Finding(),
	}
	for header := range maps.Values(l.headers) {
		for _, name := range header {
			r.Headers = append(r.Headers, headerHash(name))
		}
	}
	for _, g := range l.targets {
		if g.lastWithoutID.Line > 0 {
			r.WithoutIDs, r.LastEvent = true, &g.lastWithoutID
		}
	}
	if prefix != nil {
		r.inherit(prefix)
	}
	if r.WithoutIDs {
		r.Outline = l.events.outline(prefix)
	}
	slices.Sort(r.Headers)
	r.Headers = slices.Compact(r.Headers)
	r.Mapping = saltedHash(d, r.mappingOf(f.ReadOptions)...)
	return r
}

// inherit adds what is known of the earlier lines of a file that has grown.
func (r *receipt) inherit(prefix *receipt) {
	r.Hint = prefix.Hint
	r.Tables = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Tables, prefix.Tables))))
	r.Headers = append(r.Headers, prefix.Headers...)
	r.DateOrder, r.Decimal = r.DateOrder.After(prefix.DateOrder), r.Decimal.After(prefix.Decimal)
	r.WithoutIDs = r.WithoutIDs || prefix.WithoutIDs
	if r.LastEvent == nil {
		r.LastEvent = prefix.LastEvent
	}
}

func hashOfTexts(texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return hex.EncodeToString(sum[:16])
}

func saltedHash(salt digest, texts ...string) string {
	return hashOfTexts(append([]string{string(salt[:])}, texts...)...)
}

func headerHash(header string) string { return hashOfTexts(squash(header))[:8] }
