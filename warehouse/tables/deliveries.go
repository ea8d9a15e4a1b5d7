package tables

import "healthctl/warehouse"

// Deliveries holds what became of each message.
var Deliveries = &warehouse.Table{
	Name: "deliveries", Meaning: "one row per message of a campaign or of the weekly push, once it is sent or given up",
	Key: []string{SSOID, "id", "rehearsal", "queued_at"}, ShardKey: SSOID, Time: "queued_at",
	Columns: []column{
		ssoid,
		notNull(text("id", "the message's id")),
		notNull(text("campaign", "the rule's batchId, or weekly")),
		notNull(text("turn", "the user's turn in a campaign, from 1, or the week that was pushed")),
		text("push_type", "sms, wx, app or coupon"),
		text("channel", "the push rule's channel"),
		text("outcome", "sent, failed or suppressed"),
		text("reason", "why it failed or was suppressed"),
		notNull(instant("queued_at", "when the user was found to match")),
		instant("ended_at", "when it was sent or given up"),
		notNull(boolean("rehearsal", "whether it only went to a file, since no provider was set")),
		notNull(boolean("warmed", "whether its report was put in the cache")),
	},
}
