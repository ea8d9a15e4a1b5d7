package intern_test

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"healthctl/internal/intern"
)

func TestATableAgreesWithAMap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	random := func() string { return strings.Repeat(strconv.Itoa(r.IntN(3000)), r.IntN(4)) }
	var table intern.Table
	numbers := map[string]int{}
	for range 500 {
		texts := make([]string, r.IntN(intern.BatchTexts+1))
		for i := range texts {
			texts[i] = random()
		}
		for i, entry := range table.FindAll(nil, texts) {
			want, known := numbers[texts[i]]
			if known != (entry != nil) || known != (table.Find(texts[i]) != nil) {
				t.Fatalf("%q is known: %t", texts[i], known)
			}
			if known && (entry.Number() != want || entry.Tag() != uint32(want)+7) {
				t.Fatalf("%q has the number %d and the tag %d", texts[i], entry.Number(), entry.Tag())
			}
		}
		for _, text := range texts {
			if _, known := numbers[text]; !known {
				numbers[text] = len(numbers)
			}
			table.Add(text).SetTag(uint32(numbers[text]) + 7)
		}
	}
	for text, number := range numbers {
		if got := table.Text(number); got != text {
			t.Errorf("number %d is %q, not %q", number, got, text)
		}
	}
	if table.Len() != len(numbers) {
		t.Errorf("there are %d texts, not %d", table.Len(), len(numbers))
	}
}
