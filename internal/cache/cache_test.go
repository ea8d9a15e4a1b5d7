package cache

import (
	"errors"
	"testing"
	"time"

	"healthctl/internal/testserver"
)

func TestBothCaches(t *testing.T) {
	for name, address := range map[string]func(*testing.T) string{
		"in process": func(*testing.T) string { return InProcess },
		"redis":      func(t *testing.T) string { return testserver.NewRedis(t).URL },
	} {
		t.Run(name, func(t *testing.T) {
			c, err := Open(address(t), 1<<20)
			if err != nil {
				t.Fatal(err)
			}
			defer c.Close()
			if err := errors.Join(
				c.Put(t.Context(), Item{"kept", []byte{0, 255}, time.Hour}, Item{"removed", []byte("x"), time.Hour},
					Item{"brief", []byte("x"), time.Millisecond}),
				c.Remove(t.Context(), "removed", "absent"),
			); err != nil {
				t.Fatal(err)
			}
			time.Sleep(20 * time.Millisecond)
			for key, want := range map[string]string{"kept": "\x00\xff", "removed": "", "brief": "", "absent": ""} {
				if got, err := c.Get(t.Context(), key); string(got) != want || want == "" && got != nil || err != nil {
					t.Errorf("%s is %q, %v", key, got, err)
				}
			}
		})
	}
}
