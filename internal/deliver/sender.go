package deliver

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/drover-fleet/drover/internal/net/httpjson"
	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/redact"
)

const requestTimeout, uploadTimeout = 30 * time.Second, 3 * time.Minute

// Sender sends messages to targets at once. It is safe for concurrent use.
type Sender struct {
	targets  Targets
	client   *http.Client
	redactor *redact.Redactor
	// limiters limit the rate at which agents post, by target.
	limiters map[string]*rate.Limiter
	// mailTLS is nil but in tests, whose mail server has a certificate of its own.
	mailTLS *tls.Config
}

// NewSender refuses a target that lacks what its type needs.
func NewSender(targets Targets) (*Sender, error) {
	if err := targets.Check(); err != nil {
		return nil, err
	}
	var secrets []string
	limiters := map[string]*rate.Limiter{}
	for name, t := range targets {
		limiters[name] = rate.NewLimiter(postsPerSecond, postsAtOnce)
		secrets = append(secrets, t.URL, t.Secret, t.Token, t.Password, urlToken(t.URL))
	}
	return &Sender{
		targets:  targets,
		limiters: limiters,
		redactor: redact.New(slices.DeleteFunc(secrets, func(s string) bool { return s == "" }), true),
		client: &http.Client{
			Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute, ForceAttemptHTTP2: true},
			// A redirect would drop the body, or hand it to someone else.
			CheckRedirect: httpjson.NoRedirects,
		},
	}, nil
}

// urlToken returns the end of a URL if it is long enough to be a webhook's
// token, which an error page may quote.
func urlToken(address string) string {
	if token := address[strings.LastIndexAny(address, "/=")+1:]; len(token) >= 16 {
		return token
	}
	return ""
}

// Close drops idle connections.
func (s *Sender) Close() { s.client.CloseIdleConnections() }

// A part is as much of a message as a target takes at once.
type part func(context.Context) (Receipt, error)

// partsOf splits a message for an address, in the same way each time. Their errors are refusals.
func (s *Sender) partsOf(to Address, message Message) []part {
	var parts []part
	receipt := Receipt{MessageID: message.ID}
	switch target := s.targets[to.Target]; to.Platform {
	case webhook:
		parts = []part{func(ctx context.Context) (Receipt, error) { return receipt, s.postWebhook(ctx, target, message) }}
	case email:
		parts = []part{func(ctx context.Context) (Receipt, error) { return receipt, s.sendMail(ctx, target, message) }}
	default:
		parts = s.chatParts(to, message)
	}
	limit := requestTimeout
	if len(message.Files) > 0 {
		limit = uploadTimeout
	}
	for i, send := range parts {
		parts[i] = func(ctx context.Context) (Receipt, error) {
			ctx, cancel := context.WithTimeout(ctx, limit)
			defer cancel()
			sent, err := send(ctx)
			if err != nil {
				return Receipt{}, s.refusalOf(err)
			}
			return sent, nil
		}
	}
	return parts
}

func (s *Sender) refusalOf(err error) *refusal {
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		refused = &refusal{}
	}
	reason := strings.Join(strings.Fields(s.redactor.String(err.Error())), " ")
	refused.reason = strings.ToValidUTF8(clip.Bytes(reason, 300, ""), "")
	return refused
}

// refusal is why a message was not taken, with no secret in it.
type refusal struct {
	reason string
	// final means that the target will never take this message. suspect means that this message may be
	// the cause of the target's failures.
	final, suspect bool
	// limited means that it was refused only by a rate limit.
	limited bool
	// wait is how long the target asked to wait before the next request.
	wait time.Duration
}

func (r *refusal) Error() string { return r.reason }
