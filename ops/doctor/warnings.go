package doctor

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"

	"github.com/dustin/go-humanize"

	"healthctl/campaign"
	"healthctl/internal/problem"
	"healthctl/ops/status"
)

// warnings returns what stops no job, and is worth a look.
func warnings(ctx context.Context, r *status.Reader, report status.Report) []Finding {
	found := linkWarnings(r)
	if r.Warehouse == nil {
		return found
	}
	if r.Zone == nil {
		found = append(found, Finding{"time zone", Warning,
			"none is chosen, so weeks end in UTC, and users without a zone get no push",
			"Set `timezone`, such as Asia/Shanghai."})
	}
	if !report.Has(problem.Disk) {
		found = append(found, diskWarnings(r.Warehouse.Dir())...)
	}
	if report.StoreUp && !report.Has(problem.Outbox) {
		found = append(found, outboxFindings(ctx, r)...)
	}
	return found
}

// diskWarnings leaves a disk that cannot be looked at to the list of problems.
func diskWarnings(dir string) []Finding {
	const leastFree = 1 << 30
	disk, err := status.ReadDisk(dir)
	switch {
	case err != nil:
		return nil
	case disk.Network:
		return []Finding{{"disk", Warning, "the data folder is on a network file system",
			"Commits rely on file locks. Run healthctl only on the machine that exports it."}}
	case disk.Free < max(leastFree, disk.Total/20):
		return []Finding{
			{
				"disk",
				Warning,
				"only " + humanize.IBytes(uint64(disk.Free)) + " is free",
				"Free some space, or set `retention`. Compaction needs room for a second copy of the days " +
					"that it rewrites.",
			},
		}
	}
	return nil
}

// outboxFindings leaves a store that cannot be read to the list of problems.
func outboxFindings(ctx context.Context, r *status.Reader) []Finding {
	s, err := r.OpenStore(ctx)
	if err != nil {
		return nil
	}
	err = campaign.Monitor{Config: r.Config, Warehouse: r.Warehouse, Store: s}.Trusted(ctx)
	switch {
	case errors.Is(err, campaign.ErrHeld):
		return []Finding{{"outbox", Warning, err.Error(),
			"Leave it if those messages may have gone out. What falls due later is sent as usual."}}
	case err != nil:
		return nil
	case len(r.Delivery.Providers) == 0:
		return []Finding{{Subject: "outbox", Verdict: OK, Detail: "no provider is set, so sending is a rehearsal"}}
	}
	return []Finding{{Subject: "outbox", Verdict: OK, Detail: "messages go to their providers"}}
}

// linkWarnings warns of real pushes whose links no phone could open.
func linkWarnings(r *status.Reader) []Finding {
	_, pushes := r.Delivery.Providers.Get("app")
	u, err := url.Parse(r.PublicURL)
	if err != nil || !pushes {
		return nil
	}
	if !net.ParseIP(u.Hostname()).IsLoopback() && !strings.EqualFold(u.Hostname(), "localhost") {
		return nil
	}
	return []Finding{{"links", Warning, "they begin with " + r.PublicURL + ", which only this machine can open",
		"Set `public_url` to the address at which users reach `healthctl serve`."}}
}
