package campaign

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"healthctl/campaign/delivery"
	"healthctl/campaign/delivery/provider"
	"healthctl/internal/access"
	"healthctl/internal/calendar"
	"healthctl/reports"
	"healthctl/rules"
	"healthctl/rules/audience"
	"healthctl/rules/template"
)

// fields lists the values that some rules' messages need of each user.
type fields []audience.Field

// Every list begins with these two.
const (
	zoneField = iota
	localeField
)

func fieldOf(v template.Variable) audience.Field {
	return audience.Field{Relation: map[template.Scope]audience.Relation{template.User: audience.Users, template.Event: audience.Fired}[v.Scope], Name: v.Field}
}

func fieldsOf(rules ...*audience.Rule) fields {
	list := fields{zoneField: {Relation: audience.Users, Name: "timezone"}, localeField: {Relation: audience.Users, Name: "locale"}}
	for _, r := range rules {
		for _, p := range r.Pushes {
			for _, v := range p.Variables() {
				if f := fieldOf(v); f.Relation != "" && !slices.Contains(list, f) {
					list = append(list, f)
				}
			}
		}
	}
	return list
}

// scan returns where a row's fields go, after its first columns.
func (list fields) scan(first ...any) (values []string, dest []any) {
	values = make([]string, len(list))
	for i := range values {
		first = append(first, &values[i])
	}
	return values, first
}

// recipient is a user who matches.
type recipient struct {
	ssoid  string
	values []string
	firing *delivery.Firing
	// due is when the occasion was.
	due  calendar.Micros
	turn string
	// firstQueued is when an earlier offer of a weekly push was; 0 if there was none.
	firstQueued calendar.Micros
}

func (r recipient) language() string { return rules.Language(r.values[localeField]) }

// pen writes letters.
type pen struct {
	*Campaigns
	fields fields
	links  access.Links
	// week is that of the reports which #{week.…} reads.
	week calendar.Week
}

func (c *Campaigns) pen(list fields) *pen {
	return &pen{Campaigns: c, fields: list, week: calendar.LastFinishedWeek(c.Warehouse.Now().In(c.Zone)), links: access.Links{PublicURL: c.PublicURL, Life: c.LinkLife}}
}

// sheet is what one user's messages are filled with.
type sheet struct {
	*pen
	recipient
	report *reports.Report
	json   []byte
	link   string
	// wording, unless empty, is the language of the summaries, in place of the user's.
	wording string
}

// sheets looks up what some pushes need besides the recipients' own fields.
func (p *pen) sheets(ctx context.Context, pushes []audience.Push, recipients []recipient) (sheets []sheet, err error) {
	uses := func(scope template.Scope) bool {
		return slices.ContainsFunc(pushes, func(push audience.Push) bool {
			return slices.ContainsFunc(push.Variables(), func(v template.Variable) bool { return v.Scope == scope })
		})
	}
	if uses(template.Link) && p.links.Key == "" {
		if p.links.Key, err = access.MakeKey(ctx, p.Store); err != nil {
			return nil, err
		}
	}
	var found map[string]*reports.Report
	if uses(template.Week) {
		ssoids := make([]string, len(recipients))
		for i, r := range recipients {
			ssoids[i] = r.ssoid
		}
		if found, err = reports.NewReader(p.Store, p.Rules).Reports(ctx, p.week, ssoids); err != nil && !errors.Is(err, reports.ErrNoReport) {
			return nil, err
		}
	}
	for _, r := range recipients {
		sheets = append(sheets, sheet{pen: p, recipient: r, report: found[r.ssoid]})
	}
	return sheets, nil
}

const overview = "overview"

func (s *sheet) value(v template.Variable) string {
	switch v.Scope {
	case template.Link:
		if s.link == "" {
			s.link = s.links.URL(access.Link{SSOID: s.ssoid, Language: s.language()}, s.Warehouse.Now())
		}
		return s.link
	case template.Week:
		return s.figure(v.Field)
	}
	return s.values[slices.Index(s.fields, fieldOf(v))]
}

func (s *sheet) figure(path string) string {
	if s.report == nil {
		return ""
	}
	if section, category, _ := strings.Cut(path, "."); section == overview {
		var summaries []string
		for _, c := range rules.Categories {
			summary := s.report.Summary(c, *s.Rules.Current(), cmp.Or(s.wording, s.language()))
			if summary != "" && (category == "" || category == string(c)) {
				summaries = append(summaries, summary)
			}
		}
		return strings.Join(summaries, " · ")
	}
	if s.json == nil {
		s.json, _ = json.Marshal(s.report)
	}
	return gjson.GetBytes(s.json, path).String()
}

// message fills a push rule in. One that would have a hole has failed.
func (s *sheet) message(number int, push audience.Push, now calendar.Micros) delivery.Message {
	m := delivery.Message{Push: number,
		Payload: provider.Payload{PushType: push.Type, Channel: push.Channel, CouponID: push.CouponID}}
	var contentErr, titleErr, toErr error
	m.Content, contentErr = push.Content.Fill(s.value)
	m.Title, titleErr = push.Title.Fill(s.value)
	m.To, toErr = push.To.Fill(s.value)
	if err := cmp.Or(contentErr, titleErr, toErr); err != nil {
		m.End(delivery.Failed, err.Error(), now)
	}
	return m
}

// letter returns a user's letter, without its messages.
func (s *sheet) letter(campaign string, expiry calendar.Length, now calendar.Micros) *delivery.Delivery {
	return &delivery.Delivery{SSOID: s.ssoid, Campaign: campaign, Occurrence: s.turn, Rehearsal: s.Rehearsal(), Zone: cmp.Or(s.values[zoneField], s.Zone.String()),
		Firing: s.firing, Due: s.due, Queued: now,
		Expires: cmp.Or(expiry, calendar.Length{Fixed: calendar.Of(s.Delivery.Expiry)}).After(now, s.Zone)}
}

// write returns a campaign's letter for each recipient.
func (p *pen) write(ctx context.Context, l live, recipients []recipient) ([]*delivery.Delivery, error) {
	sheets, err := p.sheets(ctx, l.Pushes, recipients)
	letters, now := make([]*delivery.Delivery, len(sheets)), p.now()
	for i := range sheets {
		s := &sheets[i]
		letter := s.letter(l.ID, l.Expiry, now)
		letter.Generation, letter.Rate, letter.Size = l.Generation, l.Rate, len(l.Pushes)
		for position, push := range l.Pushes {
			letter.Messages = append(letter.Messages, s.message(l.numbers.of(position), push, now))
		}
		if heldOut(l.Rule, s.ssoid) {
			for i := range letter.Messages {
				letter.Messages[i].Outcome = ""
			}
			letter.End(delivery.Suppressed, delivery.HeldOut, now)
		}
		letters[i] = letter
	}
	return letters, err
}

// heldOut draws lots, with the same result for a user every time.
func heldOut(r *audience.Rule, ssoid string) bool {
	return r.Holdout > 0 && float64(xxh3.HashString(r.ID+"\n"+ssoid)) < r.Holdout*math.MaxUint64
}

// post queues letters, and returns how many were new.
func (c *Campaigns) post(ctx context.Context, letters []*delivery.Delivery) (queued int, err error) {
	if len(letters) == 0 {
		return 0, nil
	}
	// A worker on another machine may be the one to send them.
	if err := c.share(ctx); err != nil {
		return 0, err
	}
	err = c.withoutErased(ctx, func(erased func(string) bool) (err error) {
		queued, err = c.Outbox.Post(ctx, slices.DeleteFunc(letters, func(l *delivery.Delivery) bool { return erased(l.SSOID) }))
		return err
	})
	return queued, err
}
