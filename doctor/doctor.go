// Package doctor examines an installation: its settings, its disk, its files and
// its servers. It changes no data and sends no message.
//
// Like status, it may import every job, and none imports it.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/pbnjay/memory"

	"healthctl/campaign"
	"healthctl/internal/config"
	"healthctl/internal/layout"
	"healthctl/internal/store"
	"healthctl/reports"
	"healthctl/warehouse"
)

// Verdict is how a check ended.
type Verdict string

// The verdicts. A warning is something that may be meant.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warning"
	Failure Verdict = "failure"
)

// Finding is the result of one check.
type Finding struct {
	Subject string  `json:"subject"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Remedy  string  `json:"remedy,omitempty"`
}

// judge returns a failure with its remedy if there is an error, and otherwise what is well.
func judge(subject, well string, err error, remedy string) Finding {
	if err != nil {
		return Finding{subject, Failure, config.Redact(err.Error()), remedy}
	}
	return Finding{Subject: subject, Verdict: OK, Detail: config.Redact(well)}
}

// Settings returns the finding for settings that were read with the given result.
func Settings(err error) Finding {
	return judge("settings", "they are valid", err, "Correct that key, flag or HEALTHCTL_* variable. `healthctl init` writes a commented file.")
}

// exam is one examination. Its warehouse and its store are nil if they could not be opened.
type exam struct {
	config.Config
	w     *warehouse.Warehouse
	store store.Store
}

// Examine runs every check that the settings call for.
func Examine(ctx context.Context, c config.Config, o warehouse.Options) []Finding {
	e := &exam{Config: c}
	findings := []Finding{Settings(nil), e.memory(), e.openWarehouse(ctx, o)}
	if e.w != nil {
		defer e.w.Close()
		findings = append(findings, e.disk(ctx), e.zone(ctx))
	}
	_, err := reports.LoadRules(ctx, e.Rules)
	findings = append(findings, judge("WeekRule", cmp.Or(e.Rules, "built in, or saved by the console"), err, "Correct it; `healthctl rules check` shows every fault."))
	findings = append(findings, e.servers(ctx)...)
	if e.store != nil {
		defer e.store.Close()
	}
	if e.w != nil && e.store != nil {
		findings = append(findings, e.campaigns(ctx)...)
	}
	return append(findings, e.links()...)
}

// Failed counts the failures.
func Failed(findings []Finding) int {
	return len(slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Verdict != Failure }))
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func (e *exam) memory() Finding {
	f := Finding{Subject: "memory", Verdict: OK, Detail: size(e.Memory) + " for each process"}
	if total := int64(memory.TotalMemory()); total > 0 && e.Memory > total {
		f.Verdict, f.Detail, f.Remedy = Failure, f.Detail+", and the machine has "+size(total), "Lower `memory`, or a large job will be killed."
	}
	return f
}

func (e *exam) openWarehouse(ctx context.Context, o warehouse.Options) Finding {
	const restore = "Copy each file back from the tables folder of a backup, or move the data folder aside and run `healthctl restore`."
	var err error
	if e.w, err = warehouse.Open(ctx, o); errors.Is(err, warehouse.ErrMissing) {
		return judge("warehouse", "", err, "Run `healthctl init`, or name the right folder with --data.")
	} else if err != nil {
		return judge("warehouse", "", err, "Run this as the folder's owner, with the newest healthctl. If it is damaged, move the folder aside and run `healthctl restore`.")
	}
	files, err := e.w.Check(ctx)
	return judge("warehouse", fmt.Sprintf("%s of %s in %s match their checksums", layout.Count(int64(len(files)), "file"), size(warehouse.CountBytes(files)), e.w.Dir()), err, restore)
}

func (e *exam) disk(ctx context.Context) Finding {
	const least = 1 << 30
	var disk syscall.Statfs_t
	if err := cmp.Or(e.write(ctx), syscall.Statfs(e.w.Dir(), &disk)); err != nil {
		return judge("disk", "", err, "Run the jobs as the owner of the data folder, on a disk that has room and can be written.")
	}
	free, total := int64(disk.Bavail)*disk.Bsize, int64(disk.Blocks)*disk.Bsize
	f := Finding{Subject: "disk", Verdict: OK, Detail: size(free) + " of " + size(total) + " is free"}
	// These are the numbers by which Linux knows NFS, SMB, CIFS and SMB2.
	if slices.Contains([]uint32{0x6969, 0x517b, 0xff534d42, 0xfe534d42}, uint32(disk.Type)) {
		f.Verdict, f.Detail, f.Remedy = Warning, "the data folder is on a network file system", "Commits rely on file locks. Run healthctl only on the machine that exports it."
	} else if free < max(least, total/20) {
		f.Verdict, f.Remedy = Warning, "Free some space, or set `retention`. Compaction needs room for a second copy of the days that it rewrites."
	}
	return f
}

func (e *exam) write(ctx context.Context) error {
	unlock, err := e.w.Lock(ctx, "doctor")
	if err != nil {
		return err
	}
	defer unlock()
	scratch, err := e.w.Scratch()
	if err != nil {
		return err
	}
	path, err := scratch.Path("")
	if err == nil {
		err = cmp.Or(os.WriteFile(path, make([]byte, 1<<20), 0o600), warehouse.SyncPath(path))
	}
	return errors.Join(err, scratch.Close())
}

func (e *exam) zone(ctx context.Context) Finding {
	var err error
	if e.Zone == nil {
		e.Zone, err = e.w.Zone(ctx)
	}
	if err == nil && e.Zone == nil {
		return Finding{"time zone", Warning, "none is chosen, so weeks end in UTC, and users without a zone get no push", "Set `timezone`, such as Asia/Shanghai."}
	}
	return judge("time zone", e.Zone.String(), err, "Set `timezone` to an IANA name.")
}

func (e *exam) campaigns(ctx context.Context) []Finding {
	c, err := campaign.Open(campaign.Options{Config: e.Config, Warehouse: e.w, Store: e.store, Notify: func(string) {}})
	if err != nil {
		return []Finding{judge("providers", "", err, "Correct that provider in the settings.")}
	}
	defer c.Close()
	well := "messages go to their providers"
	if c.Rehearsal() {
		well = "no provider is set, so sending is a rehearsal"
	}
	err = c.Trusted(ctx)
	outbox := judge("outbox", well, err, "Check --data and --store. If they are right, run `healthctl campaign run --adopt`.")
	if errors.Is(err, campaign.ErrHeld) {
		outbox.Verdict, outbox.Remedy = Warning, "Leave it if those messages may have gone out. What falls due later is sent as usual."
	}
	n, err := c.CheckAll(ctx)
	return []Finding{outbox, judge("campaigns", fmt.Sprint(n, " fit the data and the providers"), err, "Correct the rule and apply it again, add the provider, or cancel the campaign.")}
}

// links warns of real pushes whose links no phone could open.
func (e *exam) links() []Finding {
	u, err := url.Parse(e.PublicURL)
	if _, pushes := e.Delivery.Providers.Get("app"); err != nil || !pushes || !net.ParseIP(u.Hostname()).IsLoopback() && !strings.EqualFold(u.Hostname(), "localhost") {
		return nil
	}
	return []Finding{{"links", Warning, "they begin with " + e.PublicURL + ", which only this machine can open", "Set `public_url` to the address at which users reach `healthctl serve`."}}
}
