// Package deliver sends messages to named targets: a webhook, Slack, Discord,
// Telegram or e-mail.
//
// A target's address and credentials are settings of the process that sends.
// Only its name is stored, and no error holds a secret. Markdown is sent in the
// service's own markup, and text stays text: it pings no one, and what is too
// long for one message is split.
//
// The Outbox keeps a message in Redis until each of its targets has taken it,
// so it is delivered at least once, through crashes and outages. Any number of
// processes may drain it. One at a time serves a target, oldest message first,
// so a slow or dead target holds up only its own messages. A message's files wait
// in Redis too, so whoever sends it needs neither the sandbox nor the blob store.
package deliver

import "github.com/drover-fleet/drover/queue"

// Message is what is sent. A webhook gets all of it as JSON, and the others
// its subject and text.
type Message struct {
	// ID is the same each time that this message is sent.
	ID string `json:"id"`
	// Type says what happened, such as "cron.succeeded".
	Type string `json:"type"`
	// Subject is one line.
	Subject string `json:"subject"`
	Text    string `json:"text"`
	// SourceID and Name say which job or card it is about.
	SourceID string `json:"source_id,omitempty"`
	Name     string `json:"name,omitempty"`
	RunID    string `json:"run_id,omitempty"`
	// Files follow the text.
	Files []File `json:"files,omitempty"`

	// The rest is stored with the message, and is not sent as it is.

	// Markdown is the paragraphs of Text that are written in it. What stands around them, such as an
	// error or a command to approve, is shown exactly.
	Markdown string `json:"markdown,omitempty"`
	// Attachments wait in the outbox, and become Files when the message is sent.
	Attachments []queue.Attachment `json:"attachments,omitempty"`
}

// File is an attachment.
type File struct {
	Name string `json:"name"`
	Data []byte `json:"content_base64"`
}
