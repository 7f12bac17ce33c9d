package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/host/clock"
)

// Client calls one model of one provider. It is safe for concurrent use.
type Client struct {
	provider *provider
	model    string
	name     string
	price    *Price // It is nil if unknown.
	chosen   Sampling
	log      *zap.Logger
}

// Name is the provider's name and the model's, as in "openai/gpt-6.2-sol".
func (c *Client) Name() string { return c.name }

// Provider is the provider's name alone.
func (c *Client) Provider() string { return c.provider.name }

// Model is the model's name alone.
func (c *Client) Model() string { return c.model }

// ContextLength is how many tokens the model's context holds.
func (c *Client) ContextLength() int { return c.provider.ContextLength }

// Hosted reports whether the server is a vendor's own, or OpenRouter. Those reject a
// conversation that is too long, while others may cut it silently.
func (c *Client) Hosted() bool {
	return c.provider.hosted || c.provider.azure() || c.provider.openRouter()
}

// Setting names one of the provider's settings, such as "context_length", as its user would write it.
func (c *Client) Setting(key string) string { return c.provider.setting(key) }

// Scripted reports whether a script gives the replies, and no model.
func (c *Client) Scripted() bool { return c.provider.Type == TypeScript }

// Complete returns the model's next reply, and retries temporary failures. If ctx ends
// first, the error wraps ctx.Err() and names the last failure, if any.
func (c *Client) Complete(ctx context.Context, req Request) (Reply, error) {
	retries := retrier{provider: c.provider, began: time.Now()}
	var last error
	for ctx.Err() == nil {
		leave, err := req.Gate.enter(ctx)
		if err != nil {
			return Reply{}, err
		}
		reply, err := c.try(ctx, req)
		if err == nil {
			leave(Try{Usage: reply.Usage})
			if req.Relayed != nil {
				req.Messages = nil // The agent has seen the ids of the calls, so they must stay.
			}
			return c.accept(reply, req.Messages)
		}
		if ctx.Err() != nil {
			leave(Try{Usage: reply.Usage, Failed: true})
			break
		}
		last = err
		wait, err := retries.after(last)
		// A call that stops asks for no pause, which would hold up calls that could stop too.
		if err == nil && req.StopRetrying != nil && req.StopRetrying(last, wait) {
			wait, err = 0, last
		}
		leave(failedTry(reply.Usage, last, wait))
		if err != nil {
			return Reply{}, fmt.Errorf("model %s: %w", c.name, err)
		}
		c.log.Debug("retrying a model call", zap.String("model", c.name), zap.Duration("wait", wait), zap.Error(last))
		if req.OnRetry != nil {
			req.OnRetry(last, wait)
		}
		_ = clock.Sleep(ctx, wait) // The loop's condition notices if ctx has ended.
	}
	if last != nil {
		return Reply{}, fmt.Errorf("model %s: %w while retrying after: %w", c.name, ctx.Err(), last)
	}
	return Reply{}, ctx.Err()
}

// try makes one try at a reply. With an error, the reply holds only its usage.
func (c *Client) try(ctx context.Context, req Request) (Reply, error) {
	stream := &answerStream{onText: req.OnText}
	if req.OnText != nil {
		req.OnText = stream.write
	}
	reply, err := c.provider.replier.try(ctx, c, &req)
	reply.Usage = c.withCost(reply.Usage)
	if err != nil {
		return reply, err
	}
	separateReasoning(&reply.Message, c.name)
	if req.OnText != nil {
		stream.finish(reply.Message.Text)
	}
	return reply, nil
}

// maxTokens is the limit on a reply, or 0 if none is set.
func (c *Client) maxTokens(req *Request) int { return cmp.Or(req.MaxTokens, c.provider.MaxTokens) }

// ErrEmptyReply means that the model finished its reply without saying anything.
// The Reply that comes with it holds the usage.
var ErrEmptyReply = errors.New("the reply has no text and no tool call: try again, or choose a model that can call tools")

// accept gives a reply the form that Reply promises, whichever server sent it.
func (c *Client) accept(reply Reply, history []Message) (Reply, error) {
	m := &reply.Message
	m.Role = RoleAssistant
	for i := range m.Calls {
		call := &m.Calls[i]
		if strings.TrimSpace(call.Arguments) == "" {
			call.Arguments = "{}"
		}
	}
	giveUniqueIDs(m.Calls, history)
	// Servers say "stop" with calls and "tool_calls" without, so the calls decide.
	if reply.Stop == StopEnd || reply.Stop == StopPause {
		if len(m.Calls) > 0 {
			reply.Stop = StopToolCalls
		} else if reply.Stop == StopEnd && strings.TrimSpace(m.Text) == "" {
			return Reply{Usage: reply.Usage}, fmt.Errorf("model %s: %w", c.name, ErrEmptyReply)
		}
	}
	return reply, nil
}
