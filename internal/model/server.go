package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"go.uber.org/zap"
)

// protocol is one HTTP API for models.
type protocol interface {
	// path follows the base URL.
	path() string
	// request returns the body to send.
	request(c *Client, req *Request, q quirks) any
	assembler(c *Client, req *Request) assembler
	// adapt returns the quirks with which a rejected request may be accepted, or q itself if
	// the rejection asks for nothing that we can change.
	adapt(c *Client, q quirks, rejection *failure) quirks
}

// quirks are the ways in which a request departs from the usual one. Servers do not
// announce them, so each is learned from a rejection.
type quirks struct {
	// otherProtocol means Responses where chat completions is the default, and the reverse.
	otherProtocol bool
	// noResponses means that the server lacks the Responses endpoint that it
	// pointed to, and takes tools only with reasoning switched off.
	noResponses bool

	// These belong to chat completions.
	noStreamOptions, needsReasoning, strictTurns, shortIDs, needsSignatures bool
	// noInclude belongs to Responses: the model has no encrypted reasoning to ask for.
	noInclude bool
	// These belong to Messages. Each of the halvings halves the default of max_tokens.
	thinkingBudget bool
	halvings       int

	// once applies to a single request, and is not remembered.
	once struct {
		// dropReasoning leaves out earlier reasoning that the server cannot verify.
		dropReasoning bool
		halvings      int
	}
}

// server gets replies over HTTP, and remembers the quirks of each of its models.
type server struct {
	http *http.Client

	mu     sync.Mutex
	quirks map[string]quirks
}

func (s *server) try(ctx context.Context, c *Client, req *Request) (Reply, error) {
	if req.Relayed != nil {
		return s.relay(ctx, c, req)
	}
	known := s.quirksOf(c.model)

	// The loop ends, since there are few quirks and adapt never removes one.
	for q := known; ; {
		p := c.provider.protocol(q)
		body, err := encodeBody(p.request(c, req, q), c.extraBody(req))
		if err != nil {
			return Reply{}, fmt.Errorf("encode the request: %w", err)
		}
		into := p.assembler(c, req)
		err = c.provider.exchange(ctx, s.http, p.path(), c.provider.header(), body, into)
		if err == nil {
			s.remember(c, known, q)
			return into.reply()
		}
		adapted := q
		if rejection, ok := errors.AsType[*failure](err); ok {
			adapted = p.adapt(c, q, rejection)
			rejection.fix = cmp.Or(c.sampling(req).fixForRejection(rejection), rejection.fix)
		}
		if adapted == q {
			return Reply{Usage: into.usage()}, err
		}
		q = adapted
	}
}

func (s *server) quirksOf(model string) quirks {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.quirks[model]
}

// remember keeps the quirks with which a request succeeded.
func (s *server) remember(c *Client, known, q quirks) {
	q.once = quirks{}.once
	if q == known {
		return
	}
	if q.noResponses && !known.noResponses && c.effortLevel() == "" {
		c.log.Warn("reasoning is switched off, since the server has no Responses endpoint and takes tools only without it", zap.String("model", c.name))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quirks[c.model] = q
}

// protocol returns the one that the provider speaks, given a model's quirks.
func (s *settings) protocol(q quirks) protocol {
	switch {
	case s.Type == TypeAnthropic:
		return messages{}
	case s.responses != q.otherProtocol && !q.noResponses:
		return responses{}
	}
	return chat{}
}
