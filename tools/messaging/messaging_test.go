package messaging

import (
	"bytes"
	"encoding/json"
	netmail "net/mail"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/internal/deliver/delivertest"
	"github.com/drover-fleet/drover/internal/text/redact"
	"github.com/drover-fleet/drover/tools/toolstest"
)

const secret = "plum-and-quince"

func start(t *testing.T, targets map[string]Target) *toolstest.Agent {
	t.Parallel()
	a := toolstest.Start(t, Toolset(Config{Targets: targets}))
	a.Context.Redactor = redact.New([]string{secret}, true)
	for name, content := range map[string]string{
		"a.png": "\x89PNG", "tall.png": "odd", "my notes.txt": "notes", "hi.ogg": "OggS", "keys.txt": secret, ".env": "A=1",
		"unwanted.txt": delivertest.Unwanted, "big.bin": strings.Repeat("\x00", 10<<20+1),
	} {
		if err := os.WriteFile(filepath.Join(a.Dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return a
}

func expect(t *testing.T, a *toolstest.Agent, call args, want string) {
	t.Helper()
	if got := a.Call("send_message", call).Text; !strings.Contains(got, want) {
		t.Errorf("%.80v gave %s, want %s", call, got, want)
	}
}

func TestTelegramGetsTextFilesAndReactions(t *testing.T) {
	server := delivertest.StartChat(t)
	a := start(t, map[string]Target{"telegram": {URL: server.URL, Token: delivertest.BotToken, Chat: "-100", Chats: []string{"-1002003004005:7"}}})
	expect(t, a, args{Action: "list"}, `[{"target":"telegram:-100","platform":"telegram"},{"target":"telegram:-1002003004005:7"`)
	expect(t, a, args{Target: "telegram:-1002003004005", Message: "Look MEDIA:a.png MEDIA:tall.png\nMEDIA:hi.ogg"},
		`{"success":true,"platform":"telegram","chat_id":"-1002003004005","message_id":"1"}`)
	expect(t, a, args{Target: "telegram", Message: delivertest.Crowded}, `"message_id":"5"`)
	expect(t, a, args{Action: "react", Target: "telegram", MessageID: "5", Emoji: "👍"}, "success")
	expect(t, a, args{Action: "unreact", Target: "telegram", MessageID: "5"}, "success")
	expect(t, a, args{Target: "telegram:-200", Message: "psst"}, "the settings allow no target")
	const other = "-1002003004005"
	if got := server.Await(7); !slices.Equal(got, []delivertest.Chat{
		{Method: "sendMessage", Chat: other, Thread: "7", Text: "Look"},
		{Method: "sendPhoto", Chat: other, Thread: "7", Text: "\x89PNG", File: "a.png"},
		{Method: "sendDocument", Chat: other, Thread: "7", Text: "odd", File: "tall.png"},
		{Method: "sendVoice", Chat: other, Thread: "7", Text: "OggS", File: "hi.ogg"},
		{Method: "sendMessage", Chat: "-100", Text: delivertest.Crowded},
		{Method: "setMessageReaction", Chat: "-100", Text: "👍"},
		{Method: "setMessageReaction", Chat: "-100"},
	}) {
		t.Errorf("Telegram got %q", got)
	}
}

func TestDiscordGetsALongTextInPartsAndNothingOfAFaultyMessage(t *testing.T) {
	server := delivertest.StartChat(t)
	a := start(t, map[string]Target{"discord": {URL: server.URL + delivertest.Hook}, "slack": {URL: server.URL + "/slack"}})
	for message, want := range map[string]string{
		" ":                            "message is empty",
		"hi MEDIA:none.txt":            "nothing was sent: none.txt: file not found",
		"hi MEDIA:.env":                "read denied",
		"hi MEDIA:keys.txt":            "looks like a secret",
		"hi MEDIA:big.bin":             "Discord's limit of 10 MB",
		strings.Repeat("a", maxText+1): "attach it as a file",
	} {
		expect(t, a, args{Target: "discord", Message: message}, want)
	}
	expect(t, a, args{Target: "slack", Message: "hi MEDIA:a.png"}, "takes no files")
	expect(t, a, args{Action: "react", Target: "discord", MessageID: "1", Emoji: "👍"}, "not supported")

	long := strings.Repeat("🙂", 1200)
	expect(t, a, args{Target: "discord::9", Message: long + ` MEDIA:"my notes.txt"`}, `"chat_id":"9","message_id":"1"`)
	expect(t, a, args{Target: "discord", Message: "It is " + secret + " MEDIA:unwanted.txt"}, "only the first 1 of the message's parts were sent")
	if got := server.Await(4); len(got) != 4 || got[0].Text+got[1].Text != long || got[2].File != "my notes.txt" || strings.Contains(got[3].Text, secret) {
		t.Errorf("Discord got %.40q", got)
	}
}

func TestAMailsSubjectIsItsFirstLineAsPlainText(t *testing.T) {
	server := delivertest.StartMail(t)
	a := start(t, map[string]Target{"email": {
		URL: server.URL, From: "drover@example.com", To: []string{"me@example.com"}, Username: delivertest.Username, Password: delivertest.Password,
	}})
	long := strings.Repeat("wool ", 20) + "sold"
	for i, c := range []struct{ message, want string }{
		{"# **Sales** of `wool`\nThey rose.", "Sales of wool"},
		{"```sh\necho **all**\n```", "echo **all**"},
		{"**" + long + "**", long[:78]},
	} {
		expect(t, a, args{Target: "email", Message: c.message}, `"message_id":"msg_`)
		letter, err := netmail.ReadMessage(bytes.NewReader(server.Await(i + 1)[i].Data))
		if err != nil {
			t.Fatal(err)
		}
		if got := letter.Header.Get("Subject"); got != c.want {
			t.Errorf("%q gave %q", c.message, got)
		}
	}
}

func TestMailAndWebhooksGetASubjectAndFiles(t *testing.T) {
	mail, hook := delivertest.StartMail(t), delivertest.StartWeb(t, nil)
	a := start(t, map[string]Target{"ops": {URL: hook.URL}, "email": {
		URL: mail.URL, From: "drover@example.com", To: []string{"me@example.com"}, Username: delivertest.Username, Password: delivertest.Password,
	}})
	for _, target := range []string{"email", "webhook"} {
		expect(t, a, args{Target: target, Message: "Report\nAll is well. MEDIA:hi.ogg"}, `"message_id":"msg_`)
	}
	if letter := string(mail.Await(1)[0].Data); !strings.Contains(letter, "Subject: Report\r\n") || !strings.Contains(letter, `filename="hi.ogg"`) {
		t.Errorf("the letter is %s", letter)
	}
	var got deliver.Message
	if err := json.Unmarshal(hook.Await(1)[0].Body, &got); err != nil || got.Text != "Report\nAll is well." || string(got.Files[0].Data) != "OggS" {
		t.Errorf("the webhook got %+v (%v)", got, err)
	}
}

func TestItNeedsWholeTargets(t *testing.T) {
	for want, targets := range map[string]map[string]Target{"a target": nil, "targets.telegram.token": {"telegram": {}}} {
		if set := Toolset(Config{Targets: targets}); !strings.Contains(set.Needs, want) || len(set.Tools) != 1 {
			t.Errorf("it needs %q, want %q", set.Needs, want)
		}
	}
}
