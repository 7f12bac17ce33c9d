package deliver

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	netmail "net/mail"
	"net/url"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"

	"github.com/drover-fleet/drover/internal/deliver/markup"
	"github.com/drover-fleet/drover/internal/net/httpjson"
)

func isAddress(text string) bool {
	_, err := netmail.ParseAddress(text)
	return err == nil
}

func (s *Sender) sendMail(ctx context.Context, target Target, message Message) error {
	letter := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := errors.Join(letter.From(target.From), letter.To(target.To...)); err != nil {
		return err
	}
	// The name may be a prompt's first line. It is read by itself, since a heading's mark counts only at the start.
	subject := strings.Replace(message.Subject, message.Name, markup.FirstLine(message.Name), 1)
	letter.Subject(strings.Join(strings.Fields(subject), " "))
	if message.ID != "" {
		// Mail programs show a repeat with the same id only once.
		letter.SetMessageIDWithValue(url.QueryEscape(message.ID) + "@drover.invalid")
	}
	letter.SetGenHeader("Auto-Submitted", "auto-generated")
	letter.SetBodyString(mail.TypeTextPlain, message.Text)
	if document := documentOf("", message); !document.IsPlain() {
		letter.AddAlternativeString(mail.TypeTextHTML, document.HTML())
	}
	for _, file := range message.Files {
		if err := letter.AttachReader(file.Name, bytes.NewReader(file.Data)); err != nil {
			return err
		}
	}

	// The library watches ctx only while it dials, so the connection is closed here when ctx ends.
	hangUp := func() {}
	defer func() { hangUp() }()
	client, err := s.mailClient(target, func(conn net.Conn) {
		stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
		hangUp = func() {
			stop()
			_ = conn.Close()
		}
	})
	if err != nil {
		return err
	}
	err = client.DialAndSendWithContext(ctx, letter)
	if letter.IsDelivered() {
		return nil
	}
	if refused, ok := errors.AsType[*mail.SendError](err); ok && refused.ErrorCode() >= 550 {
		return &refusal{reason: err.Error(), final: true}
	}
	return err
}

// mailClient sends a password only over TLS, or to this machine.
func (s *Sender) mailClient(target Target, connected func(net.Conn)) (*mail.Client, error) {
	server, err := url.Parse(target.URL)
	if err != nil {
		return nil, httpjson.WithoutURL(err)
	}
	host := server.Hostname()
	password, _ := server.User.Password()
	username, password := cmp.Or(target.Username, server.User.Username()), cmp.Or(target.Password, password)

	var dialer interface {
		DialContext(ctx context.Context, network, address string) (net.Conn, error)
	} = &net.Dialer{}
	port, policy, auth := 587, mail.TLSOpportunistic, mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover)
	options := []mail.Option{mail.WithTimeout(requestTimeout)}
	switch {
	case server.Scheme == "smtps":
		// The connection is encrypted from the start. The library cannot tell, and would pick no method that needs that.
		port, dialer, policy = 465, &tls.Dialer{Config: s.mailTLS}, mail.NoTLS
		auth = mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin)
	case host == "localhost" || net.ParseIP(host).IsLoopback():
		policy, auth = mail.NoTLS, mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlainNoEnc, mail.SMTPAuthLoginNoEnc)
	case username != "":
		policy = mail.TLSMandatory
	}
	if given, err := strconv.Atoi(server.Port()); err == nil {
		port = given
	}
	if username != "" {
		options = append(options, auth, mail.WithUsername(username), mail.WithPassword(password))
	}
	return mail.NewClient(host, append(options, mail.WithPort(port), mail.WithTLSPolicy(policy),
		mail.WithDialContextFunc(func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err == nil {
				connected(conn)
			}
			return conn, err
		}))...)
}
