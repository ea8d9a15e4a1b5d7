package input

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"healthctl/etl/format"
)

// rotationEnding matches what log rotation puts after an extension: events.jsonl.1, events.jsonl-20261222.
var rotationEnding = regexp.MustCompile(`\.[a-z]+([-._]\d[-_.\dt]*)$`)

// splitRotation returns a name in lower case without ".gz" and without a rotation's ending, and that ending.
func splitRotation(name string) (live, rotation string) {
	name = strings.TrimSuffix(strings.ToLower(name), ".gz")
	if match := rotationEnding.FindStringSubmatch(name); match != nil {
		if live := strings.TrimSuffix(name, match[1]); format.HasKnownExtension(live) {
			return live, match[1][1:]
		}
	}
	return name, ""
}

// orderKey is one part of a path, cut up for sorting.
type orderKey struct{ stem, rotation, whole string }

func orderKeysOf(path string) []orderKey {
	var keys []orderKey
	for part := range strings.SplitSeq(path, "/") {
		stem, rotation := splitRotation(part)
		if format.HasKnownExtension(stem) {
			stem = strings.TrimSuffix(stem, format.Extension(stem))
		}
		keys = append(keys, orderKey{stem, rotation, part})
	}
	return keys
}

// sortNaturally puts the files of one argument in the order in which they load, so that the newest wins.
func sortNaturally(files []File) {
	keys := make(map[string][]orderKey, len(files))
	for _, s := range files {
		keys[s.Relative] = orderKeysOf(s.Relative)
	}
	slices.SortStableFunc(files, func(a, b File) int {
		return slices.CompareFunc(keys[a.Relative], keys[b.Relative], compareOrderKeys)
	})
}

func compareOrderKeys(a, b orderKey) int {
	return cmp.Or(
		compareNaturally(a.stem, b.stem),
		compareRotations(a.rotation, b.rotation),
		cmp.Compare(a.whole, b.whole))
}

// compareRotations puts the oldest log first: dates go up, counters go down, and the live file is last.
func compareRotations(a, b string) int {
	const counterDigits = 3
	switch {
	case a == "" || b == "":
		return cmp.Compare(len(b), len(a))
	case len(a) <= counterDigits && len(b) <= counterDigits:
		return compareNaturally(b, a)
	}
	return compareNaturally(a, b)
}

// compareNaturally compares runs of digits by their value, and all else byte by byte.
func compareNaturally(a, b string) int {
	for a != "" && b != "" {
		numberA := leadingDigits(a)
		numberB := leadingDigits(b)
		if numberA == "" || numberB == "" {
			if a[0] != b[0] {
				return cmp.Compare(a[0], b[0])
			}
			a, b = a[1:], b[1:]
			continue
		}
		a = a[len(numberA):]
		b = b[len(numberB):]
		numberA = strings.TrimLeft(numberA, "0")
		numberB = strings.TrimLeft(numberB, "0")
		if order := cmp.Or(cmp.Compare(len(numberA), len(numberB)), cmp.Compare(numberA, numberB)); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a), len(b))
}

func leadingDigits(text string) string {
	return text[:len(text)-len(strings.TrimLeft(text, "0123456789"))]
}
