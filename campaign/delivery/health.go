package delivery

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"healthctl/internal/store"
)

// A provider is down once it has refused this many different users, and has accepted no message in between.
const downAfter = 10

const healthGroup = "providers"

// Health is how a provider has answered since it last accepted a message. All processes share it.
type Health struct {
	// Cause is the provider's latest failure or refusal. It is empty while the provider works.
	Cause string `json:"cause,omitempty"`
	// Refused has a checksum for each refused user, up to downAfter. A checksum identifies nobody.
	Refused []uint32 `json:"refused,omitempty"`
	// Campaigns lists the campaigns whose messages the provider did not accept.
	Campaigns []string `json:"campaigns,omitempty"`
	// Recoveries counts the times that the provider accepted a message while it had a Cause.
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

func (h *Health) addFailure(cause string, batch []outgoing) {
	h.Cause = cause
	for _, out := range batch {
		if !slices.Contains(h.Campaigns, out.delivery.Campaign) {
			h.Campaigns = append(h.Campaigns, out.delivery.Campaign)
		}
	}
}

func (h *Health) addRefusal(reason string, out outgoing) {
	h.addFailure(reason, []outgoing{out})
	user := userChecksum(out.delivery.SSOID)
	if !h.Down() && !slices.Contains(h.Refused, user) {
		h.Refused = append(h.Refused, user)
	}
}

func (h *Health) addAcceptance() {
	if h.Cause != "" {
		*h = Health{Recoveries: h.Recoveries + 1}
	}
}

func (o *Outbox) editHealth(ctx context.Context, provider string, edit func(*Health)) (Health, error) {
	defer o.Health.Forget()
	key := store.RecordKey{Group: healthGroup, Name: provider}
	return store.EditSetting(ctx, o.Store, key, func(h *Health) error {
		edit(h)
		return nil
	})
}

// removeRefusal takes back the refusal of a user whose message has proved to be at fault.
func (h *Health) removeRefusal(ssoid string) {
	i := slices.Index(h.Refused, userChecksum(ssoid))
	if i < 0 {
		return
	}
	h.Refused = slices.Delete(h.Refused, i, i+1)
	if len(h.Refused) == 0 {
		h.Cause = ""
		h.Campaigns = nil
	}
}
