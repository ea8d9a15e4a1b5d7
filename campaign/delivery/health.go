package delivery

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"healthctl/internal/store"
)

// downAfter is how many different users a provider must refuse, accepting none, to be down.
const downAfter = 10

const healthGroup = "providers"

// Health is how a provider has answered since it last accepted a message. All processes share it.
type Health struct {
	// Cause is its latest failure or refusal; empty if it is well.
	Cause string `json:"cause,omitempty"`
	// Refused has a checksum, which names nobody, for each of up to downAfter users whom it has refused.
	Refused []uint32 `json:"refused,omitempty"`
	// Campaigns lists those whose messages it did not take.
	Campaigns []string `json:"campaigns,omitempty"`
	// Recoveries counts the times that it accepted a message while it had a Cause.
	Recoveries int64 `json:"recoveries,omitempty"`
}

// Down reports whether the provider seems to refuse every message, whoever it is for.
func (h Health) Down() bool { return len(h.Refused) >= downAfter }

// Describe says what is wrong with a provider that has a Cause.
func (h Health) Describe() string {
	if h.Down() {
		return fmt.Sprintf("it is down: it has refused %d different users and accepted none (%s)", downAfter, h.Cause)
	}
	return h.Cause
}

func userChecksum(ssoid string) uint32 { return crc32.ChecksumIEEE([]byte(ssoid)) }

func (h *Health) noteFailure(cause string, batch []item) {
	h.Cause = cause
	for _, it := range batch {
		if !slices.Contains(h.Campaigns, it.letter.Campaign) {
			h.Campaigns = append(h.Campaigns, it.letter.Campaign)
		}
	}
}

func (h *Health) noteRefusal(reason string, it item) {
	h.noteFailure(reason, []item{it})
	if user := userChecksum(it.letter.SSOID); !h.Down() && !slices.Contains(h.Refused, user) {
		h.Refused = append(h.Refused, user)
	}
}

func (h *Health) noteAcceptance() {
	if h.Cause != "" {
		*h = Health{Recoveries: h.Recoveries + 1}
	}
}

func (o *Outbox) editHealth(ctx context.Context, provider string, edit func(*Health)) (Health, error) {
	defer o.Health.Forget()
	return store.EditSetting(ctx, o.Store, store.RecordKey{Group: healthGroup, Name: provider}, func(h *Health) error {
		edit(h)
		return nil
	})
}

// forget takes back the refusal of a user whose message has proved to be at fault.
func (h *Health) forget(ssoid string) {
	i := slices.Index(h.Refused, userChecksum(ssoid))
	if i < 0 {
		return
	}
	h.Refused = slices.Delete(h.Refused, i, i+1)
	if len(h.Refused) == 0 {
		h.Cause, h.Campaigns = "", nil
	}
}
