package campaign

import (
	"context"
	"slices"

	"healthctl/campaign/delivery"
	"healthctl/campaign/message"
	"healthctl/campaign/targeting"
	"healthctl/rules/audience"
)

// Preview is a rule's messages as one matching user would get them.
type Preview struct {
	SSOID    string             `json:"ssoid"`
	Messages []delivery.Message `json:"messages"`
}

// Preview fills a rule's messages in for the first user who matches. It returns nil if none does.
func (c *Campaigns) Preview(ctx context.Context, r *audience.Rule) (preview *Preview, err error) {
	fields := message.FieldsOf(r)
	ofEvent := func(f audience.Field) bool { return f.Relation != audience.Users }
	ofUser := slices.DeleteFunc(slices.Clone(fields), ofEvent)
	selection := targeting.Selection{Fields: ofUser, FirstOnly: true}
	err = c.Select(ctx, r, selection, func(ssoid string, values []string) error {
		sample := message.Recipient{SSOID: ssoid}
		for _, f := range fields {
			// No event has fired, so each of its properties is shown by its name.
			value := "‹" + f.Name + "›"
			if i := slices.Index(ofUser, f); i >= 0 {
				value = values[i]
			}
			sample.Values = append(sample.Values, value)
		}
		preview = &Preview{SSOID: ssoid}
		renderer := c.enqueuer.Renderer(fields)
		data, err := renderer.LoadData(ctx, r.Pushes, []message.Recipient{sample})
		if err != nil {
			return err
		}
		data[0].Link = renderer.Links.PublicURL + "/r/…"
		for i, push := range r.Pushes {
			preview.Messages = append(preview.Messages, data[0].Message(i, push, 0))
		}
		return nil
	})
	return preview, err
}
