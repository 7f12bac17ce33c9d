package deliver

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"mime"
	"mime/quotedprintable"
	"net/http"
	"net/mail"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/goleak"

	"github.com/drover-fleet/drover/internal/deliver/delivertest"
	"github.com/drover-fleet/drover/internal/testenv"
)

func TestMain(m *testing.M) {
	logging.Disable()
	goleak.VerifyTestMain(m)
}

func newSender(t *testing.T, targets Targets) *Sender {
	t.Helper()
	sender, err := NewSender(targets)
	testenv.NoError(t, err)
	t.Cleanup(sender.Close)
	return sender
}

func TestAWebhookIsSigned(t *testing.T) {
	key := []byte("a key for the test")
	for _, secret := range []string{string(key), "whsec_" + base64.StdEncoding.EncodeToString(key)} {
		hook := delivertest.StartWeb(t, nil)
		sent := Message{ID: "m1", Type: "cron.succeeded", Subject: "report", Text: "<all> is \"well\"", RunID: "run_1"}
		testenv.NoError(t, newSender(t, Targets{"ops": {URL: hook.URL, Secret: secret}}).sendAll(t.Context(), "ops", sent))

		post := hook.Await(1)[0]
		mac := hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "m1.%s.%s", post.Header.Get("Webhook-Timestamp"), post.Body)
		var got Message
		testenv.NoError(t, json.Unmarshal(post.Body, &got))
		if !reflect.DeepEqual(got, sent) || post.Header.Get("Webhook-Id") != "m1" || post.Header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
			t.Errorf("got %s with %v", post.Body, post.Header)
		}
	}
}

// chatPost has the fields of all three services.
type chatPost struct {
	Text, Content string
	Chat          string                   `json:"chat_id"`
	Thread        int                      `json:"message_thread_id"`
	Mentions      struct{ Parse []string } `json:"allowed_mentions"`
}

func TestChatsGetLongTextWholeAndPingNoOne(t *testing.T) {
	text := strings.Repeat("<!channel> <@U1> @everyone (@somebody) a@example.com & 🐑\n", 200) + strings.Repeat("🐑", 3000)
	for name, service := range map[string]struct {
		limit int
		// shown returns what readers see, and whether the service takes it without a ping.
		shown func(delivertest.Post, chatPost) (string, bool)
	}{
		slack: {4000, func(_ delivertest.Post, p chatPost) (string, bool) {
			return html.UnescapeString(p.Text), !strings.ContainsAny(p.Text, "<>")
		}},
		discord: {2000, func(r delivertest.Post, p chatPost) (string, bool) {
			return p.Content, p.Mentions.Parse != nil && len(p.Mentions.Parse) == 0 && r.URL.Query().Get("wait") == "true"
		}},
		telegram: {4096, func(r delivertest.Post, p chatPost) (string, bool) {
			return strings.ReplaceAll(p.Text, "\u2060", ""), !regexp.MustCompile(`(^|\W)@\w`).MatchString(p.Text) &&
				r.URL.Path == "/bot12:ab/sendMessage" && p.Chat == "-100" && p.Thread == 7
		}},
	} {
		var whole strings.Builder
		server := delivertest.StartWeb(t, nil)
		sender := newSender(t, Targets{name: {URL: server.URL, Token: "12:ab", Chat: "-100", Thread: 7}})
		testenv.NoError(t, sender.sendAll(t.Context(), name, Message{Subject: "report", Text: text}))
		for _, post := range server.Await(1) {
			var fields chatPost
			testenv.NoError(t, json.Unmarshal(post.Body, &fields))
			shown, fine := service.shown(post, fields)
			if length := len(utf16.Encode([]rune(fields.Text + fields.Content))); !fine || length > service.limit {
				t.Errorf("%s got %d characters at %s: %.200s", name, length, post.URL, post.Body)
			}
			whole.WriteString(shown)
		}
		// The end of a message stands for a line break.
		if strings.ReplaceAll(whole.String(), "\n", "") != "report"+strings.ReplaceAll(text, "\n", "") {
			t.Errorf("%s shows another text", name)
		}
	}
}

func TestAnEndlessTextIsCutWithANotice(t *testing.T) {
	server := delivertest.StartWeb(t, nil)
	testenv.NoError(t, newSender(t, Targets{discord: {URL: server.URL}}).sendAll(t.Context(), discord, Message{Text: strings.Repeat("word ", 20_000)}))
	if posts := server.Await(1); len(posts) != mostParts+1 || !strings.Contains(string(posts[mostParts].Body), cutNotice) {
		t.Errorf("got %d parts", len(posts))
	}
}

func TestOnlyAResultIsReadAsMarkdown(t *testing.T) {
	const command = "rm **/a **b** [c](d)"
	mixed := Message{Subject: "**job**", Text: command + "\n\n**b**\n\n" + command, Markdown: "**b**"}
	for _, c := range []struct {
		target  string
		message Message
		want    string
	}{
		{slack, Message{Text: command}, `{"text":"` + command + `","mrkdwn":false}`},
		{telegram, Message{Text: command}, `{"chat_id":"1","text":"` + command + `"}`},
		{slack, Message{Text: "# a", Markdown: "# a"}, `{"text":"*a*","mrkdwn":true}`},
		{telegram, mixed, `{"chat_id":"1","text":"**job**\n\n` + command + `\n\n\u003cb\u003eb\u003c/b\u003e\n\n` + command + `","parse_mode":"HTML"}`},
		{webhook, Message{Text: "# a", Markdown: "# a"}, `{"id":"","type":"","subject":"","text":"# a"}`},
	} {
		server := delivertest.StartWeb(t, nil)
		testenv.NoError(t, newSender(t, Targets{c.target: {URL: server.URL, Token: "t", Chat: "1"}}).sendAll(t.Context(), c.target, c.message))
		if got := string(server.Await(1)[0].Body); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.target, got, c.want)
		}
	}
}

func TestMailSignsInByTheMethodThatTheServerOffers(t *testing.T) {
	for _, method := range []string{"PLAIN", "LOGIN"} {
		for _, encrypted := range []bool{false, true} {
			server, trust := delivertest.StartMailWith(t, method, encrypted)
			sender := newSender(t, Targets{email: {URL: server.URL, From: "d@example.com", To: []string{"a@example.com"}, Username: delivertest.Username, Password: delivertest.Password}})
			sender.mailTLS = trust
			if err := sender.sendAll(t.Context(), email, Message{Text: "**a**", Markdown: "**a**"}); err != nil {
				t.Fatalf("%s at %s: %v", method, server.URL, err)
			}
			if letter := string(server.Await(1)[0].Data); !strings.Contains(letter, "**a**") || !strings.Contains(letter, "<b>a</b>") {
				t.Errorf("want both the text and HTML in %s", letter)
			}
		}
	}
}

func TestARefusalSaysWhatToDoNextAndHoldsNoSecret(t *testing.T) {
	const token = "private-part-of-the-address"
	for _, c := range []struct {
		status           int
		retryAfter, body string
		want             refusal
	}{
		{429, "3", "rate_limited", refusal{wait: 3 * time.Second}},
		{429, "", `{"retry_after": 1.5, "global": false}`, refusal{wait: 1500 * time.Millisecond}},
		{429, "", `{"ok": false, "parameters": {"retry_after": 7}}`, refusal{wait: 7 * time.Second}},
		{400, "", "invalid_payload", refusal{final: true}},
		{404, "", "no /" + token + " here", refusal{}},
		{302, "", "", refusal{}},
	} {
		server := delivertest.StartWeb(t, func(w http.ResponseWriter, _ delivertest.Post) bool {
			w.Header().Set("Retry-After", c.retryAfter)
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, c.body, c.status)
			return true
		})
		err := newSender(t, Targets{slack: {URL: server.URL + "/" + token}}).sendAll(t.Context(), slack, Message{Text: "hi"})
		got, ok := errors.AsType[*refusal](err)
		if !ok || got.wait != c.want.wait || got.final != c.want.final || !strings.Contains(got.reason, fmt.Sprint(c.status)) || strings.Contains(got.reason, token) {
			t.Errorf("%d %s: got %#v", c.status, c.body, err)
		}
	}
	err := newSender(t, Targets{telegram: {URL: "http://" + testenv.FreeAddr(t), Token: token, Chat: "1"}}).sendAll(t.Context(), telegram, Message{Text: "hi"})
	if err == nil || strings.Contains(err.Error(), token) {
		t.Errorf("with no server: %v", err)
	}
}

func TestMailKeepsTextOutOfItsHeaders(t *testing.T) {
	server := delivertest.StartMail(t)
	good := Target{Type: email, URL: server.URL, From: "Drover <d@example.com>", To: []string{"a@example.com", "b@example.com"}, Username: delivertest.Username, Password: delivertest.Password}
	locked, unknown := good, good
	locked.Password, unknown.To = "guesswork", []string{delivertest.Nobody}
	sender := newSender(t, Targets{"good": good, "locked": locked, "unknown": unknown})
	message := Message{ID: "m1", Subject: "café\r\nBcc: c@example.com", Text: "first\n.\n" + strings.Repeat("é", 3000)}
	for name, final := range map[string]bool{"locked": false, "unknown": true} {
		if got, ok := errors.AsType[*refusal](sender.sendAll(t.Context(), name, message)); !ok || got.final != final {
			t.Errorf("%s: got %#v", name, got)
		}
	}
	testenv.NoError(t, sender.sendAll(t.Context(), "good", message))

	letter := server.Await(1)[0]
	parsed, err := mail.ReadMessage(bytes.NewReader(letter.Data))
	testenv.NoError(t, err)
	subject, _ := new(mime.WordDecoder).DecodeHeader(parsed.Header.Get("Subject"))
	body, _ := io.ReadAll(quotedprintable.NewReader(parsed.Body))
	if len(letter.To) != 2 || subject != "café Bcc: c@example.com" || parsed.Header.Get("Bcc") != "" ||
		strings.TrimSpace(strings.ReplaceAll(string(body), "\r\n", "\n")) != message.Text {
		t.Errorf("got %v: %.600s", letter.To, letter.Data)
	}
}

func TestAMailsSubjectHasItsTitleAsPlainText(t *testing.T) {
	server := delivertest.StartMail(t)
	sender := newSender(t, Targets{email: {URL: server.URL, From: "d@example.com", To: []string{"a@example.com"}, Username: delivertest.Username, Password: delivertest.Password}})
	for i, c := range []struct{ title, want string }{
		{"## Fix **all** of `main.go`", "Fix all of main.go"},
		{"See [the list](https://example.com)", "See the list"},
		{"Issue #12: __init__.py, *.log and 2*3*4", "Issue #12: __init__.py, *.log and 2*3*4"},
		{"```", "```"},
	} {
		testenv.NoError(t, sender.sendAll(t.Context(), email, Message{Subject: "Done: " + c.title + " (run_1)", Name: c.title, Text: "ok"}))
		letter := testenv.Must(mail.ReadMessage(bytes.NewReader(server.Await(i + 1)[i].Data)))(t)
		if got := letter.Header.Get("Subject"); got != "Done: "+c.want+" (run_1)" {
			t.Errorf("%q gave %q", c.title, got)
		}
	}
}

func TestTargetsAreCheckedByTheirSettingsNames(t *testing.T) {
	for setting, targets := range map[string]Targets{
		"targets.ops.url":       {"ops": {}},
		"targets.ops.secret":    {"ops": {URL: "http://127.0.0.1", Secret: "whsec_!"}},
		"targets.telegram.chat": {telegram: {Token: "t"}},
		"targets.email.to":      {email: {URL: "smtp://127.0.0.1", From: "a@example.com", To: []string{"no one"}}},
		"targets.local":         {Local: {URL: "http://127.0.0.1"}},
	} {
		if _, err := NewSender(targets); err == nil || !strings.Contains(err.Error(), setting) {
			t.Errorf("got %v, want %s", err, setting)
		}
	}
	targets := Targets{"ops": {}, slack: {}}
	if names, err := targets.Resolve("Slack, local", "all"); err != nil || fmt.Sprint(names) != "[ops slack]" {
		t.Errorf("got %v, %v", names, err)
	}
	if _, err := targets.Resolve("slack:#general"); !errors.Is(err, ErrUnknownTarget) {
		t.Errorf("got %v", err)
	}
}

// sendAll sends a message's parts as the outbox does, but with no retry.
func (s *Sender) sendAll(ctx context.Context, target string, message Message) error {
	for _, send := range s.partsOf(s.targets.defaultAddress(target), message) {
		if _, err := send(ctx); err != nil {
			return err
		}
	}
	return nil
}
