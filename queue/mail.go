package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/drover-fleet/drover/internal/text/randid"
	"github.com/drover-fleet/drover/transcript"
)

// Limits on what a person sends to a run.
const (
	MaxMessageBytes = 64 << 10
	maxUnread       = 100
)

// featureMail is what a worker needs in order to read a run's messages and answers.
const featureMail = "mail"

// ErrInvalidMessage marks a message or an answer that was refused for what it says, or for the run that it is for.
var ErrInvalidMessage = errors.New("invalid message")

// Message is text from a person to a run's own agent.
type Message struct {
	Text string `json:"text"`
	// From names the sender.
	From string `json:"from"`
	// Key, if set, makes a repeated Send to the same run add nothing.
	Key string `json:"-"`
}

func invalidMessage(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalidMessage, fmt.Sprintf(format, args...))
}

func checkMessage(text, from string) error {
	const maxNameBytes = 200
	switch {
	case len(text) > MaxMessageBytes:
		return invalidMessage("it is over %d KB: shorten it", MaxMessageBytes>>10)
	case !utf8.ValidString(text):
		return invalidMessage("it is not valid text: save it as UTF-8")
	case from == "" || len(from) > maxNameBytes:
		return invalidMessage("its author needs a name of up to %d bytes", maxNameBytes)
	}
	return nil
}

// Send gives a run's agent a message, once. A run under way gets it at its next step. One that has ended
// is opened for one more turn, with its conversation and files. That is no retry, and is not settled.
func (s *Store) Send(ctx context.Context, id string, m Message) (Run, error) {
	if err := checkMessage(m.Text, m.From); err != nil {
		return Run{}, err
	}
	run, err := s.Get(ctx, id)
	switch job := run.Job; {
	case err != nil:
		return run, err
	case strings.TrimSpace(m.Text) == "":
		return run, invalidMessage("it is empty: say what the agent should know or do")
	case len(m.Key) > maxKeyBytes:
		return run, invalidMessage("its key is over %d bytes: use a hash of it", maxKeyBytes)
	case job.Attended:
		return run, invalidMessage("%s is a chat: go on with 'drover chat --resume %[1]s'", id)
	case job.NoAgent || job.OnlyAsks:
		return run, invalidMessage("%s has no agent to read it", id)
	case job.Source == SourceBatch || job.Scenario != nil:
		return run, invalidMessage("%s is a batch's trial, whose score it would change: 'drover runs fork' goes on from it", id)
	}
	encoded, _ := json.Marshal(m) // It has only plain values.
	if err := cmp.Or(s.AllowFeatures(ctx, []string{featureMail}), s.checkRoom(ctx, len(encoded))); err != nil {
		return run, err
	}
	// A follow-up clears the record's error, so the journal keeps it.
	var ending []byte
	if run.Attempts > 0 && (run.State == Failed || run.State == Cancelled) {
		if ending, err = (transcript.Event{Kind: transcript.KindNote, At: *run.FinishedAt, Text: describeEnding(run)}).Encode(); err != nil {
			return run, err
		}
	}
	switch verdict, err := s.call(ctx, personScript, "send", id, cmp.Or(m.Key, randid.Hex(16)), encoded, maxUnread, ending).Text(); {
	case err != nil:
		return run, fmt.Errorf("send to %s: %w", id, err)
	case verdict == "taken":
		return run, invalidMessage("its key was used for another text to %s: a new message needs a new key", id)
	case verdict == "full":
		return run, invalidMessage("%s has %d messages that it has not read yet: wait until it has", id, maxUnread)
	}
	return s.Get(ctx, id)
}

// Mail returns the messages that were waiting at the claim or at the last Append, with any that have come since. Each
// stays until a [Batch] counts it in MailRead. It costs nothing while there are none.
func (l *Lease) Mail(ctx context.Context) (mail []Message, err error) {
	if !l.hasMail.Load() {
		return nil, nil
	}
	var stored []string
	err = l.Persist(ctx, func() (err error) {
		stored, err = l.consumer.store.redis.LRange(ctx, prefix+"mail:"+l.Run.ID, 0, -1).Result()
		return err
	})
	if err != nil {
		return nil, err
	}
	mail = make([]Message, len(stored))
	for i, text := range stored {
		if err := json.Unmarshal([]byte(text), &mail[i]); err != nil {
			return nil, fmt.Errorf("read a message: %w", err)
		}
	}
	return mail, nil
}

// ending is how a run had ended when a message opened it again.
type ending struct {
	State    State  `json:"state"`
	Outcome  string `json:"outcome"`
	Finished int64  `json:"finished,string"`
}

// ToSettle returns the run as it ended for its source. That differs only if it was followed up before it was settled.
//
// Plumbing: whoever settles runs calls it.
func (r Run) ToSettle() Run {
	var ended ending
	if json.Unmarshal([]byte(r.ended), &ended) != nil {
		return r
	}
	r.Outcome = Outcome{}
	_ = json.Unmarshal([]byte(ended.Outcome), &r.Outcome) // A cancelled run has none.
	r.State, r.FinishedAt, r.InFollowUp = ended.State, new(time.UnixMicro(ended.Finished).UTC()), false
	return r
}
