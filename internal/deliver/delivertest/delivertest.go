// Package delivertest has loopback servers for tests to deliver to.
package delivertest

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/drover-fleet/drover/internal/testenv"
)

// Inbox is a server, and what it has accepted.
type Inbox[T any] struct {
	URL string

	t        testing.TB
	mu       sync.Mutex
	accepted []T
}

func (i *Inbox[T]) add(item T) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.accepted = append(i.accepted, item)
}

// Await returns all that was accepted, once there are at least n.
func (i *Inbox[T]) Await(n int) (accepted []T) {
	i.t.Helper()
	testenv.Eventually(i.t, "the messages have arrived", func() bool {
		i.mu.Lock()
		defer i.mu.Unlock()
		accepted = slices.Clone(i.accepted)
		return len(accepted) >= n
	})
	return accepted
}

// Post is a request that a web server took.
type Post struct {
	URL    *url.URL
	Header http.Header
	Body   []byte
}

// StartWeb starts a server that takes every POST of JSON, unless refuse, which
// may be nil, has answered it and returns true.
func StartWeb(t testing.TB, refuse func(http.ResponseWriter, Post) bool) *Inbox[Post] {
	inbox := &Inbox[Post]{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		switch post := (Post{URL: r.URL, Header: r.Header, Body: body}); {
		case err != nil || r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json":
			http.Error(w, "invalid_payload", http.StatusBadRequest)
		case refuse == nil || !refuse(w, post):
			inbox.add(post)
		}
	}))
	t.Cleanup(server.Close)
	inbox.URL = server.URL
	return inbox
}

// Letter is an e-mail as it went over the wire.
type Letter struct {
	From string
	To   []string
	Data []byte
}

// These are the mail server's one account, and an address that it does not know.
const (
	Username = "drover"
	Password = "correct horse"
	Nobody   = "nobody@example.com"
)

// StartMail starts a mail server that requires signing in.
func StartMail(t testing.TB) *Inbox[Letter] {
	inbox, _ := StartMailWith(t, sasl.Plain, false)
	return inbox
}

// StartMailWith starts one that offers only that method, PLAIN or LOGIN. If it is encrypted, a client needs the config to trust it.
func StartMailWith(t testing.TB, method string, encrypted bool) (inbox *Inbox[Letter], trust *tls.Config) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	inbox = &Inbox[Letter]{t: t, URL: "smtp://" + listener.Addr().String()}
	if encrypted {
		// The standard library's test server has a certificate for this address.
		web := httptest.NewTLSServer(nil)
		web.Close()
		trust = web.Client().Transport.(*http.Transport).TLSClientConfig
		listener = tls.NewListener(listener, &tls.Config{Certificates: web.TLS.Certificates})
		inbox.URL = "smtps://" + listener.Addr().String()
	}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &session{inbox: inbox, method: method}, nil }))
	server.AllowInsecureAuth = true
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(func() {
		_, _ = server.Close(), listener.Close()
		serving.Wait()
	})
	return inbox, trust
}

type session struct {
	inbox    *Inbox[Letter]
	method   string
	signedIn bool
	letter   Letter
}

func (s *session) AuthMechanisms() []string { return []string{s.method} }

func (s *session) Auth(method string) (sasl.Server, error) {
	if method != s.method {
		return nil, smtp.ErrAuthUnknownMechanism
	}
	if method == sasl.Login {
		return &login{session: s}, nil
	}
	return sasl.NewPlainServer(func(_, username, password string) error { return s.signIn(username, password) }), nil
}

func (s *session) signIn(username, password string) error {
	s.signedIn = username == Username && password == Password
	if !s.signedIn {
		return errors.New("wrong password")
	}
	return nil
}

// login is the server's side of LOGIN, which the library lacks.
type login struct {
	session  *session
	username string
}

func (l *login) Next(response []byte) (challenge []byte, done bool, err error) {
	switch {
	case response == nil:
		return []byte("Username:"), false, nil
	case l.username == "":
		l.username = string(response)
		return []byte("Password:"), false, nil
	}
	return nil, true, l.session.signIn(l.username, string(response))
}

func (s *session) Mail(from string, _ *smtp.MailOptions) error {
	s.letter.From = from
	if !s.signedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if to == Nobody {
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	}
	s.letter.To = append(s.letter.To, to)
	return nil
}

func (s *session) Data(r io.Reader) (err error) {
	s.letter.Data, err = io.ReadAll(r)
	if err == nil {
		s.inbox.add(s.letter)
	}
	return err
}

func (s *session) Reset()        { s.letter = Letter{} }
func (s *session) Logout() error { return nil }
