package deliver

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/deliver/delivertest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

func TestMediaTags(t *testing.T) {
	for message, want := range map[string]string{
		"See MEDIA:/tmp/a.png.":                 "See .|/tmp/a.png",
		"`MEDIA:out/a` MEDIA:out/a":             "|out/a",
		"MEDIA: /a/b.txt\r\nMEDIA:'c d'":        "|/a/b.txt|c d",
		"a\n- **MEDIA:/a.csv**\nb":              "a\nb|/a.csv",
		"**MEDIA:** `my week.csv`":              "|my week.csv",
		"**See MEDIA:a.csv**":                   "**See **|a.csv",
		"SOCIAL MEDIA: up 3.5%":                 "SOCIAL MEDIA: up 3.5%",
		"MULTIMEDIA:a.b MEDIA:none.":            "MULTIMEDIA:a.b MEDIA:none.",
		"MEDIA:https://example.com/picture.png": "MEDIA:https://example.com/picture.png",
	} {
		paths := MediaPaths(message)
		if text := WithoutMedia(message, paths); strings.Join(append([]string{text}, paths...), "|") != want {
			t.Errorf("%q gave %q and %q", message, text, paths)
		}
	}
}

func resultWith(t *testing.T, o *Outbox, id, content string) Message {
	kept := testenv.Must(o.Keep(t.Context(), []byte(content), MaxFileBytes))(t)
	return Message{ID: id}.WithResult("Done.\nMEDIA:/out/week.csv", []queue.Attachment{{Path: "/out/week.csv", ID: kept}})
}

func TestAFileWaitsForEveryTargetAndThenGoes(t *testing.T) {
	onEachStore(t, func(t *testing.T, o *Outbox) {
		content := strings.Repeat("a,\x00\xff\n", filePiece/2)
		bot, chat, hook := delivertest.StartSlack(t), delivertest.StartChat(t), delivertest.StartWeb(t, nil)
		testenv.NoError(t, o.Enqueue(t.Context(), resultWith(t, o, "m", content), []string{slack, telegram, "ops"}))
		drain(t, o, Targets{
			slack:    {URL: bot.URL, Token: delivertest.SlackToken, Chat: delivertest.SlackChannel},
			telegram: {URL: chat.URL, Token: delivertest.BotToken, Chat: "1"},
			"ops":    {URL: hook.URL},
		})
		for name, got := range map[string][]delivertest.Chat{slack: bot.Await(2), telegram: chat.Await(2)} {
			if got[0].Text != "Done." || got[1].File != "week.csv" || got[1].Text != content {
				t.Errorf("%s got %q, and %d bytes as %q", name, got[0].Text, len(got[1].Text), got[1].File)
			}
		}
		var posted Message
		testenv.NoError(t, json.Unmarshal(hook.Await(1)[0].Body, &posted))
		if posted.Text != "Done." || string(posted.Files[0].Data) != content || posted.Attachments != nil {
			t.Errorf("the webhook got %.200v", posted)
		}
		for _, name := range []string{slack, telegram, "ops"} {
			awaitDelivery(t, o, "m", name, Delivered, "")
		}
		if keys := o.redis.Keys(t.Context(), prefix+"file*").Val(); len(keys) > 0 {
			t.Errorf("%v are left", keys)
		}
	})
}

func TestAMessageWithoutItsFileIsNotCalledDelivered(t *testing.T) {
	onEachStore(t, func(t *testing.T, o *Outbox) {
		noBot, outsider := delivertest.StartSlack(t), delivertest.StartSlack(t)
		small := delivertest.StartWeb(t, func(w http.ResponseWriter, post delivertest.Post) bool {
			tooLarge := len(post.Body) > 500
			if tooLarge {
				w.WriteHeader(http.StatusRequestEntityTooLarge)
			}
			return tooLarge
		})
		lost := resultWith(t, o, "lost", "a")
		o.redis.Del(t.Context(), prefix+"file:"+lost.Attachments[0].ID)
		testenv.NoError(t, o.Enqueue(t.Context(), resultWith(t, o, "m", strings.Repeat("a", 500)), []string{"no-bot", "outsider", "small"}))
		testenv.NoError(t, o.Enqueue(t.Context(), lost, []string{"small"}))
		drain(t, o, Targets{
			"no-bot":   {Type: slack, URL: noBot.URL},
			"outsider": {Type: slack, URL: outsider.URL, Token: delivertest.SlackToken, Chat: "C0OTHER"},
			"small":    {URL: small.URL},
		})
		awaitDelivery(t, o, "m", "no-bot", Failed, "set targets.no-bot.token")
		awaitDelivery(t, o, "m", "outsider", Failed, "the text was sent, but week.csv was refused: Slack answered not_in_channel")
		awaitDelivery(t, o, "m", "small", Failed, "week.csv is not attached")
		awaitDelivery(t, o, "lost", "small", Failed, "no longer kept")
		for _, text := range []string{noBot.Await(1)[0].Text, string(small.Await(2)[0].Body), string(small.Await(2)[1].Body)} {
			if !strings.Contains(text, "Done.") || !strings.Contains(text, "week.csv is not attached, since") {
				t.Errorf("its readers got %q", text)
			}
		}
	})
}

func TestWaitingFilesHaveALimitAndExpire(t *testing.T) {
	onEachStore(t, func(t *testing.T, o *Outbox) {
		first := testenv.Must(o.Keep(t.Context(), []byte("123456"), 10))(t)
		if _, err := o.Keep(t.Context(), []byte("123456"), 10); err == nil || !strings.Contains(err.Error(), "would take over") {
			t.Fatalf("got %v", err)
		}
		o.redis.ZIncrBy(t.Context(), prefix+"files", -float64(keepFiles.Milliseconds()), first)
		second := testenv.Must(o.Keep(t.Context(), []byte("123456"), 10))(t)
		if kept := testenv.Must(o.StillKept(t.Context(), []queue.Attachment{{ID: first}, {ID: second}}))(t); len(kept) != 1 || kept[0].ID != second {
			t.Errorf("%v are kept", kept)
		}
	})
}
