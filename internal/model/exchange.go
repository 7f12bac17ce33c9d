package model

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/tmaxmax/go-sse"
)

const (
	// maxReplyBytes limits what is kept of a reply. The longest real ones, of some 400,000 tokens, take under 2 MB.
	maxReplyBytes = 8 << 20
	// maxEventBytes is larger because some events repeat the whole reply, and the request's instructions.
	maxEventBytes = 2 * maxReplyBytes
	// maxStreamBytes is much larger because each token comes in an envelope of some 300 bytes.
	maxStreamBytes = 128 << 20
	// An event counts as at least leastEventBytes, and each block, call or item that it starts as
	// partBytes, so that an endless series of empty ones is cut too.
	leastEventBytes, partBytes = 8, 1 << 10
	maxErrorBytes              = 64 << 10
	// trailerTimeout is how long to wait, once a reply is whole, for its usage
	// and for the end of the response, which frees the connection for reuse.
	trailerTimeout = 2 * time.Second
)

var (
	errSilent   = errors.New("the server went silent")
	errTooLarge = errors.New("the reply is too large")
)

// httpClient returns a copy of the given client, or a new one if that is nil.
func httpClient(given *http.Client) *http.Client {
	client := *cmp.Or(given, defaultHTTPClient())
	if client.CheckRedirect == nil {
		// A redirect would take the conversation to an address that nobody chose.
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	return &client
}

func defaultHTTPClient() *http.Client {
	const idleConnections = 2048
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 5 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second,
			MaxIdleConns:        idleConnections,
			MaxIdleConnsPerHost: idleConnections,
			IdleConnTimeout:     90 * time.Second,
			ForceAttemptHTTP2:   true,
			// Without pings, every retry would go down the same dead connection.
			HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		},
	}
}

// assembler builds a reply from what one protocol's server sends.
type assembler interface {
	// event takes the data of a server-sent event, and document the whole
	// response of a server that does not stream.
	event(data []byte) error
	document(data []byte) error
	// thinking reports whether the model may be reasoning, which many do in silence.
	thinking() bool
	// calling reports whether a tool call has begun.
	calling() bool
	// finished reports whether the server has said that the reply is complete.
	finished() bool
	// size is about how many bytes of the reply are held so far.
	size() int
	// usage is what the server has reported so far.
	usage() Usage
	reply() (Reply, error)
}

// post sends a request, and turns an error status into a failure.
func (p *provider) post(ctx context.Context, client *http.Client, path string, header http.Header, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.base.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return nil, p.connectFailure(err)
	}
	req.Header = header
	res, err := client.Do(req)
	if err != nil {
		return nil, p.connectFailure(err)
	}
	p.answered.Store(true)
	if res.StatusCode < http.StatusMultipleChoices {
		return res, nil
	}
	defer res.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBytes)) // The status alone will do.
	return nil, p.serverFailure(res.StatusCode, res.Header, text)
}

func (s *settings) header() http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "User-Agent": {"drover"}}
	if s.APIKey != "" {
		header.Set("Authorization", "Bearer "+s.APIKey)
	}
	if s.Type == TypeAnthropic {
		header.Set("Anthropic-Version", messagesVersion)
		if s.APIKey != "" && !s.hosted {
			header.Set("X-Api-Key", s.APIKey) // A gateway may know only the older header.
		}
	}
	maps.Copy(header, s.extraHeaders)
	return header
}

// exchange sends one request and feeds the response to into. It succeeds only
// if the reply is whole.
func (p *provider) exchange(ctx context.Context, client *http.Client, path string, header http.Header, body []byte, into assembler) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watch := &watchdog{timeout: p.thinkingTimeout, timer: time.AfterFunc(p.thinkingTimeout, func() { cancel(errSilent) })}
	defer watch.timer.Stop()

	res, err := p.post(ctx, client, path, header, body)
	if err == nil {
		defer res.Body.Close()
		watch.body = res.Body
		err = p.receive(watch, into)
	}
	if f, ok := errors.AsType[*failure](err); ok && (ctx.Err() == nil || f.status != 0) {
		return f
	}
	switch {
	case into.finished():
		return nil
	case errors.Is(context.Cause(ctx), errSilent):
		return p.failf(silent, "%v for %s (%s)", errSilent, watch.timeout, p.setting("idle_timeout"))
	case errors.Is(err, errTooLarge), errors.Is(err, bufio.ErrTooLong):
		return p.failf(final, "%v: set %s", errTooLarge, p.setting("max_tokens"))
	case err != nil && !errors.Is(err, io.EOF):
		return p.failf(broken, "the reply broke off: %v", err)
	}
	return p.failf(broken, "the stream ended before the reply was finished")
}

// receive goes by the response's first byte, since Content-Type is often wrong.
func (p *provider) receive(watch *watchdog, into assembler) error {
	body := bufio.NewReaderSize(watch, 16)
	first, err := peekPastSpace(body)
	if err != nil {
		return err
	}
	switch first {
	case '<':
		return p.wrongAddress("%s sent a web page, not a model's reply", p.address())
	case '{', '[':
		data, err := io.ReadAll(io.LimitReader(body, maxEventBytes+1))
		if err != nil {
			return err
		}
		if len(data) > maxEventBytes {
			return errTooLarge
		}
		return into.document(data)
	}

	// The blank line ends a last event that the server left open.
	stream := io.MultiReader(body, strings.NewReader("\n\n"))
	events := 0
	for event, err := range sse.Read(stream, &sse.ReadConfig{MaxEventSize: maxEventBytes}) {
		if err != nil {
			return err
		}
		if event.Data == "" {
			continue
		}
		if event.Data == "[DONE]" {
			watch.expectEnd()
			_, err := io.Copy(io.Discard, body)
			return err
		}
		if err := into.event([]byte(event.Data)); err != nil {
			return err
		}
		events++
		switch {
		case into.finished():
			watch.expectEnd()
		case into.size()+events*leastEventBytes > maxReplyBytes:
			return errTooLarge
		case into.thinking():
			watch.setTimeout(p.thinkingTimeout)
		default:
			watch.setTimeout(p.IdleTimeout)
		}
	}
	return nil
}

func peekPastSpace(r *bufio.Reader) (rune, error) {
	for {
		c, _, err := r.ReadRune()
		if err != nil {
			return 0, err
		}
		if !strings.ContainsRune(" \t\r\n\uFEFF", c) {
			return c, r.UnreadRune()
		}
	}
}

// watchdog reads a response, and resets its timer whenever bytes arrive.
type watchdog struct {
	body    io.Reader
	timer   *time.Timer
	timeout time.Duration
	size    int
	ending  bool
}

func (w *watchdog) Read(p []byte) (int, error) {
	n, err := w.body.Read(p)
	w.size += n
	if w.size > maxStreamBytes {
		return 0, errTooLarge
	}
	if !w.ending {
		w.timer.Reset(w.timeout)
	}
	return n, err
}

func (w *watchdog) setTimeout(timeout time.Duration) {
	if timeout != w.timeout {
		w.timeout = timeout
		w.timer.Reset(timeout)
	}
}

// expectEnd gives the rest of the response one last, short period to arrive.
func (w *watchdog) expectEnd() {
	if !w.ending {
		w.ending = true
		w.timer.Reset(min(trailerTimeout, w.timeout))
	}
}
