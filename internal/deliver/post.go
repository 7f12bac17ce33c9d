package deliver

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/drover-fleet/drover/internal/net/httpjson"
)

const (
	// The chat services take about a message a second, and a few at once.
	postsPerSecond, postsAtOnce = 1, 5
)

// postRetry repeats a part only after a rate limit, which says that it was not taken.
var postRetry = httpjson.Retry{Tries: 4, MaxWait: time.Minute, Repeat: func(err error) (time.Duration, bool) {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.wait, refused.limited
	}
	return 0, false
}}

// Receipt identifies a message that was sent, as far as the target reports ids.
type Receipt struct{ Chat, MessageID string }

// Post sends an agent's message now, and names its first part. It waits out rate
// limits and repeats nothing else, so no part arrives twice.
func (s *Sender) Post(ctx context.Context, to Address, message Message) (first Receipt, err error) {
	for _, file := range message.Files {
		if err := s.checkFile(to, file); err != nil {
			return first, fmt.Errorf("%s cannot be sent: %w", file.Name, err)
		}
	}
	for i, send := range s.partsOf(to, message) {
		var sent Receipt
		err := s.withinRateLimit(ctx, to, func() (err error) {
			sent, err = send(ctx)
			return err
		})
		switch {
		case err != nil && i > 0:
			return first, fmt.Errorf("only the first %d of the message's parts were sent: %w", i, err)
		case err != nil:
			return first, err
		case i == 0:
			first = sent
		}
	}
	return first, nil
}

type telegramReaction struct {
	Chat     string          `json:"chat_id"`
	Message  int64           `json:"message_id"`
	Reaction []telegramEmoji `json:"reaction"`
}

type telegramEmoji struct {
	Type  string `json:"type"`
	Emoji string `json:"emoji"`
}

// React sets the bot's reaction to a message. An empty emoji takes it away.
func (s *Sender) React(ctx context.Context, to Address, messageID, emoji string) error {
	if to.Platform != telegram {
		return fmt.Errorf("reactions are not supported on %s targets, only on telegram", to.Platform)
	}
	id, err := strconv.ParseInt(messageID, 10, 64)
	if err != nil {
		return errors.New("message_id must be the number of a message in that chat")
	}
	payload := telegramReaction{Chat: to.Chat, Message: id, Reaction: []telegramEmoji{}}
	if emoji != "" {
		payload.Reaction = append(payload.Reaction, telegramEmoji{"emoji", emoji})
	}
	return s.withinRateLimit(ctx, to, func() error {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if _, err := s.call(ctx, to, "setMessageReaction", payload); err != nil {
			return s.refusalOf(err)
		}
		return nil
	})
}

func (s *Sender) withinRateLimit(ctx context.Context, to Address, send func() error) error {
	return postRetry.Do(ctx, func(int) error {
		if err := s.limiters[to.Target].Wait(ctx); err != nil {
			return err
		}
		return send()
	})
}
