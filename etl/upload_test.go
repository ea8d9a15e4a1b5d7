package etl_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"healthctl/etl"
	"healthctl/fixtures/testbed"
)

// Two servers take turns at random, so each must learn of the other's events.
func TestAnEventThatComesAgainIsStoredOnce(t *testing.T) {
	b := testbed.New(t)
	r := rand.New(rand.NewPCG(1, 1))
	servers := []*etl.Uploads{{Warehouse: b.Warehouse}, {Warehouse: b.Warehouse}}
	const days = 4
	ids := map[string]bool{}
	for range 60 {
		b.Now = b.Now.Add(time.Hour)
		lines := []string{"ssoid,id,ts,name"}
		for range 1 + r.IntN(3) {
			id := fmt.Sprint("u", r.IntN(3), ",e", r.IntN(60))
			at := b.Now.Add(-time.Duration(r.IntN(days*24*60)) * time.Minute)
			lines = append(lines, id+","+at.Format(time.RFC3339)+",login")
			ids[id] = true
		}
		_, err := servers[r.IntN(2)].Load(t.Context(), etl.Upload{
			ReadOptions: etl.ReadOptions{Table: "events"},
			Content:     []byte(strings.Join(lines, "\n")),
			Live:        true,
		})
		b.Must(err)
	}
	for _, s := range servers {
		b.Must(s.Close())
	}
	b.Expect("SELECT count(*), count(DISTINCT (ssoid, id)) FROM events", fmt.Sprint(len(ids), ",", len(ids)))
}
