// Package client calls drover's HTTP API, and defines its requests and errors.
//
// A Client needs only a server's address and a token, and no access to Redis.
// A method that the server refuses returns an *Error, which errors.Is matches
// with the errors of the stores, such as queue.ErrNotFound. Only the methods that
// follow or wait try again by themselves: give a request a Key to make it safe to repeat.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/internal/net/httpjson"
	"github.com/drover-fleet/drover/internal/store/token"
	"github.com/drover-fleet/drover/internal/text/plainjson"
)

// These limit what is read of a reply, or of one event of a stream.
const maxReplyBytes, maxErrorBytes = 256 << 20, 1 << 20

const (
	connectTimeout = 5 * time.Second
	// readTimeout is how long a server may take to start its reply to a read.
	readTimeout = 10 * time.Second
	// writeTimeout is for changes, uploads and waits. It is long, since a change
	// that is given up on may still take effect.
	writeTimeout = 5 * time.Minute
)

// Config says where the server is.
type Config struct {
	// URL is the server's address, such as https://drover.example.com.
	URL   string
	Token string
	// HTTPClient may be nil. It should not follow redirects, and must have no Timeout, which would end streams.
	HTTPClient *http.Client
	// OnWarning, if set, gets each warning that comes with a reply, and hears of a lost connection.
	OnWarning func(text string)
}

// Client calls one server. It is safe for concurrent use.
type Client struct {
	cfg  Config
	base *url.URL
	// hasReplied is set by the server's first reply, whatever that says.
	hasReplied atomic.Bool
}

// New checks the address and the token's form. It makes no request.
func New(cfg Config) (*Client, error) {
	base, err := url.Parse(strings.TrimSpace(cfg.URL))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, Errorf(CodeInvalid, "the server's address is not an http or https URL: write it like https://drover.example.com")
	}
	cfg.Token = strings.TrimSpace(cfg.Token)
	if cfg.Token == "" || !httpguts.ValidHeaderFieldValue(cfg.Token) {
		return nil, Errorf(CodeUnauthorized, "%s needs a token: set DROVER_API_TOKEN to the server's, on one line", base.Host)
	}
	// People paste the dashboard's address, or the API's, as often as the server's own.
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/v1")
	base.User, base.RawPath, base.RawQuery, base.Fragment = nil, "", "", ""
	if cfg.HTTPClient == nil {
		cfg.HTTPClient = newHTTPClient()
	}
	return &Client{cfg: cfg, base: base}, nil
}

func newHTTPClient() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DialContext = (&net.Dialer{Timeout: connectTimeout, KeepAlive: 15 * time.Second}).DialContext
	transport.TLSHandshakeTimeout = connectTimeout
	// A batch has a request open for each trial in flight.
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 1024, 1024
	return &http.Client{
		Transport:     transport,
		CheckRedirect: httpjson.NoRedirects,
	}
}

// URL returns the server's address.
func (c *Client) URL() string { return c.base.String() }

// Close drops the idle connections.
func (c *Client) Close() { c.cfg.HTTPClient.CloseIdleConnections() }

func (c *Client) warn(text string) {
	if c.cfg.OnWarning != nil {
		c.cfg.OnWarning(text)
	}
}

// request is one call of a route.
type request struct {
	// route is a method and a path, with a {} for each of params.
	route  string
	params []string
	// query points to a struct. body is encoded as JSON, unless it is a []byte.
	query, body any
	header      http.Header
	// waits says that the server may delay its reply on purpose.
	waits bool
}

func to(route string, params ...string) request { return request{route: route, params: params} }

func (r request) with(body any) request {
	r.body = body
	return r
}

func (r request) where(query any) request {
	r.query = query
	return r
}

func (c *Client) build(ctx context.Context, r request) (*http.Request, error) {
	method, path, _ := strings.Cut(r.route, " ")
	for _, param := range r.params {
		if param == "" {
			return nil, Errorf(CodeInvalid, "an id or a name is empty: give one")
		}
		// Dots are escaped, since a segment of ".." would name the parent path.
		path = strings.Replace(path, "{}", strings.ReplaceAll(url.PathEscape(param), ".", "%2E"), 1)
	}
	if r.query != nil {
		values := url.Values{}
		for _, field := range fields.Of(r.query).Set() {
			values.Set(field.Name, field.String())
		}
		path += "?" + values.Encode()
	}
	media := "application/octet-stream"
	body, isRaw := r.body.([]byte)
	if !isRaw && r.body != nil {
		encoded, err := plainjson.Marshal(r.body)
		if err != nil {
			return nil, Errorf(CodeInvalid, "the request cannot be encoded as JSON: %w", err)
		}
		media, body = "application/json", encoded
	}
	req, err := http.NewRequestWithContext(ctx, method, c.base.String()+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for name, values := range r.header {
		req.Header[name] = values
	}
	req.Header.Set("Authorization", "Bearer "+c.cfg.Token)
	req.Header.Set("Content-Type", media)
	return req, nil
}

var errNoReply = errors.New("it does not reply")

// send passes a successful response to read.
func (c *Client) send(ctx context.Context, r request, read func(*http.Response) error) error {
	sending, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	req, err := c.build(sending, r)
	if err != nil {
		return err
	}
	timeout := readTimeout
	if req.Method != http.MethodGet || r.waits {
		if err := c.checkReplies(ctx); err != nil {
			return err
		}
		timeout = writeTimeout
	}
	timer := time.AfterFunc(timeout, func() { cancel(errNoReply) })
	res, err := c.cfg.HTTPClient.Do(req)
	timer.Stop()
	if err != nil {
		return c.transportError(ctx, err)
	}
	defer res.Body.Close()
	c.hasReplied.Store(true)
	for _, encoded := range res.Header.Values(warning.Header) {
		text, _ := url.PathUnescape(encoded)
		c.warn(text)
	}
	if res.StatusCode >= http.StatusMultipleChoices {
		return c.refusal(res)
	}
	return read(res)
}

// checkReplies makes a read if the server has not yet replied to anything, so that
// an address that accepts connections and stays silent costs readTimeout and not writeTimeout.
func (c *Client) checkReplies(ctx context.Context) error {
	if c.hasReplied.Load() {
		return nil
	}
	err := c.send(ctx, to("GET /healthz"), func(res *http.Response) error {
		_, err := io.Copy(io.Discard, io.LimitReader(res.Body, maxErrorBytes)) // Reading to the end keeps the connection.
		return err
	})
	if c.hasReplied.Load() {
		return nil
	}
	return err
}

// call returns a route's JSON reply.
func call[Out any](ctx context.Context, c *Client, r request) (Out, error) {
	out, _, err := callPage[Out](ctx, c, r)
	return out, err
}

// callPage also returns the cursor of the next page, if there is one.
func callPage[Out any](ctx context.Context, c *Client, r request) (out Out, next string, err error) {
	err = c.send(ctx, r, func(res *http.Response) error {
		next = nextCursor(res.Header)
		data, err := c.readBody(ctx, res)
		if err != nil {
			return err
		}
		if json.Unmarshal(data, &out) != nil {
			return c.notDrover(res)
		}
		return nil
	})
	return out, next, err
}

// readBody reads a reply that is not a stream.
func (c *Client) readBody(ctx context.Context, res *http.Response) ([]byte, error) {
	read, err := httpjson.Read(res, maxReplyBytes)
	switch {
	case err != nil:
		return nil, c.transportError(ctx, err)
	case read.Truncated:
		return nil, Errorf(CodeTooLarge, "the reply from %s is over %d MB: ask for a smaller page, or correct DROVER_URL", c.base, maxReplyBytes>>20)
	}
	return read.Body, nil
}

// do is call for a route whose reply says nothing.
func (c *Client) do(ctx context.Context, r request) error {
	_, err := call[struct{}](ctx, c, r)
	return err
}

// transportError blames the server for a failed exchange, unless the caller's context ended it.
func (c *Client) transportError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return c.unreachable(err)
}

func (c *Client) unreachable(err error) error {
	return Errorf(CodeUnreachable, "cannot reach the server at %s (%v): start 'drover server' there, or correct DROVER_URL", c.base, httpjson.WithoutURL(err))
}

func (c *Client) notDrover(res *http.Response) error {
	return Errorf(CodeNotDrover, "%s does not answer as a drover server does (%s): correct DROVER_URL, which must be the final address", c.base, res.Status)
}

// refusal reads an error reply.
func (c *Client) refusal(res *http.Response) error {
	refused := &Error{}
	switch err := json.NewDecoder(io.LimitReader(res.Body, maxErrorBytes)).Decode(refused); {
	case (err != nil || refused.Message == "") && res.StatusCode >= http.StatusInternalServerError:
		return c.unreachable(fmt.Errorf("a proxy in front of it answers %s", res.Status))
	case err != nil || refused.Message == "":
		return c.notDrover(res)
	}
	refused.Code = cmp.Or(refused.Code, codeOfFirstRelease(res.StatusCode, refused.Message))
	switch refused.Code {
	case CodeUnauthorized:
		if token.IsNamed(c.cfg.Token) {
			return Errorf(CodeUnauthorized, "the server at %s refuses DROVER_API_TOKEN: %s", c.base, refused.Message)
		}
		return Errorf(CodeUnauthorized, "the server at %s refuses the token: set DROVER_API_TOKEN to the one that it has", c.base)
	case CodeNoRoute, CodeWrongMethod, CodeUnknownField:
		// This client sends only what its own version of the server takes.
		return Errorf(CodeServerTooOld, "the server at %s is too old for this: upgrade it (it says: %s)", c.base, refused.Message)
	}
	return refused
}

// codeOfFirstRelease stands in for the codes that drover's first release did not
// send. That server's words no longer change, so they can be relied on.
func codeOfFirstRelease(status int, message string) Code {
	switch {
	case strings.HasPrefix(message, "nothing is at "):
		return CodeNoRoute
	case strings.HasPrefix(message, "unknown field "), strings.HasPrefix(message, "unknown parameter "):
		return CodeUnknownField
	}
	for _, kind := range kinds() {
		if kind.status == status {
			return kind.code
		}
	}
	return CodeInternal
}
