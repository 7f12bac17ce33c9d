package webhook

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/redis/go-redis/v9"
	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

const secret = "It's a Secret to Everybody"

var now = time.Unix(1_800_000_000, 0)

func headers(pairs ...string) http.Header {
	header := http.Header{}
	for pair := range slices.Chunk(pairs, 2) {
		header.Set(pair[0], pair[1])
	}
	return header
}

func sign(text string) string { return hex.EncodeToString(mac(secret, []byte(text))) }

// signatures returns each scheme's headers for a body that is sent at that time.
func signatures(body string, at time.Time) map[string][]string {
	stamp := strconv.FormatInt(at.Unix(), 10)
	return map[string][]string{
		"github":    {"X-Hub-Signature-256", "sha256=" + sign(body)},
		"gitea":     {"X-Gitea-Signature", sign(body)},
		"gitlab":    {"X-Gitlab-Token", secret},
		"hermes":    {"X-Webhook-Signature", sign(body)},
		"hermes v2": {"X-Webhook-Signature-V2", sign(stamp + "." + body), "X-Webhook-Timestamp", stamp},
		"standard": {
			"Webhook-Signature", "v1," + base64.StdEncoding.EncodeToString(mac(secret, []byte("msg_1."+stamp+"."+body))),
			"Webhook-Timestamp", stamp, "Webhook-Id", "msg_1",
		},
	}
}

func TestTheExampleInGitHubsManualVerifies(t *testing.T) {
	header := headers("X-Hub-Signature-256", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17")
	if _, signed := Verify(secret, header, []byte("Hello, World!"), now); !signed {
		t.Error("it is refused")
	}
}

func TestASignatureHoldsOnlyForItsSecretBodyAndTime(t *testing.T) {
	const body = `{"a": 1}`
	for scheme, pairs := range signatures(body, now) {
		timed := scheme == "hermes v2" || scheme == "standard"
		for _, c := range []struct {
			secret, body string
			later        time.Duration
			want         bool
		}{
			{secret, body, 0, true}, {secret, body, 300 * time.Second, true},
			{secret + "!", body, 0, false}, {secret, body + " ", 0, scheme == "gitlab"},
			{secret, body, 301 * time.Second, !timed}, {secret, body, -301 * time.Second, !timed},
		} {
			if marks, signed := Verify(c.secret, headers(pairs...), []byte(c.body), now.Add(c.later)); signed != c.want || signed != (len(marks) > 0) {
				t.Errorf("%s, %+v: got %t with %q", scheme, c, signed, marks)
			}
		}
	}
	for _, header := range []http.Header{nil, headers("X-Gitlab-Token", ""), headers("X-Gitea-Signature", hex.EncodeToString(mac("", []byte(body))))} {
		if _, signed := Verify("", header, []byte(body), now); signed {
			t.Errorf("%v passes with no secret", header)
		}
	}
}

func TestACopyOfASignedRequestSharesAMarkWithIt(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		body := rapid.String().Draw(t, "body")
		schemes := rapid.SliceOfN(rapid.SampledFrom([]string{"github", "gitea", "hermes", "hermes v2", "standard"}), 1, 3).Draw(t, "schemes")
		pairs := []string{"X-GitHub-Delivery", "first"}
		for _, scheme := range schemes {
			pairs = append(pairs, signatures(body, now)[scheme]...)
		}
		original, _ := Verify(secret, headers(pairs...), []byte(body), now)
		changed := http.Header{}
		for pair := range slices.Chunk(append(pairs, "X-Request-ID", "new", "X-Gitea-Delivery", "new"), 2) {
			changed.Set(pair[0], rapid.SampledFrom([]string{pair[1], pair[1], strings.ToUpper(pair[1]), "", "other"}).Draw(t, pair[0]))
		}
		marks, signed := Verify(secret, changed, []byte(body), now)
		if signed && !slices.ContainsFunc(marks, func(mark string) bool { return slices.Contains(original, mark) }) {
			t.Fatalf("%v passes for a new delivery", changed)
		}
	})
}

func TestAPayloadIsTheSameDeliveryInAForm(t *testing.T) {
	form := "payload=" + url.QueryEscape(issue)
	want, _ := Verify(secret, headers("X-Gitea-Signature", sign(issue)), []byte(issue), now)
	for _, sent := range [][2]string{{form, form}, {issue, form}, {issue, form + "&padding=1"}} {
		if marks, signed := Verify(secret, headers("X-Gitea-Signature", sign(sent[0])), []byte(sent[1]), now); !signed || !slices.Equal(marks, want) {
			t.Errorf("%.20q: got %q, want %q", sent, marks, want)
		}
	}
}

func TestARepeatMakesUpForAServerThatDiedAndOutlastsTheRun(t *testing.T) {
	client := redis.NewClient(testenv.Must(redis.ParseURL(testenv.StartRedis(t).URL()))(t))
	defer client.Close()
	store, w := NewStore(client), Webhook{Name: "w"}
	var keys []string
	submit := func(failure error) func(string) (string, error) {
		return func(key string) (string, error) {
			keys = append(keys, key)
			return "run_" + strconv.Itoa(len(keys)), failure
		}
	}
	if _, _, err := store.Once(t.Context(), w, []string{"timed:01", "id:01"}, submit(errors.New("died"))); err == nil {
		t.Fatal("the failure is not reported")
	}
	// The sender tries again with a new time, and someone then copies that with another id.
	for _, marks := range [][]string{{"timed:02", "id:01"}, {"timed:02", "id:02"}} {
		if id, repeated, err := store.Once(t.Context(), w, marks, submit(nil)); id != "run_2" || !repeated || err != nil || keys[0] != keys[1] {
			t.Errorf("%q: got %s, %t and %v, under the keys %q", marks, id, repeated, err, keys)
		}
	}
	if id, repeated, _ := store.Once(t.Context(), w, []string{"timed:03", "id:02"}, submit(nil)); id != "run_3" || repeated {
		t.Errorf("the id that the copy made up is blocked: got %s", id)
	}
}

const issue = `{"action": "opened", "number": 7, "id": 9007199254740993, "draft": false, "milestone": null,
	"issue": {"title": "Crash in {action}", "user": {"login": "ada"}, "labels": [{"name": "bug"}, {"name": "ui"}]}}`

func TestFilters(t *testing.T) {
	d := testenv.Must(Read(headers("X-GitHub-Event", "issues", "X-Team", "core"), []byte(issue)))(t)
	for text, want := range map[string]bool{
		"action=opened": true, "action == opened": true, "action=Opened": false, "action!=opened": false, "nothing!=x": true, "nothing=": false,
		"number=7": true, "draft=false": true, "milestone=": false, "id=9007199254740992": false, "payload.action=opened": true,
		"event=issues": true, "headers.x-team=core": true, "issue.labels.1.name=ui": true, "issue.title~(?i)^crash": true, "nothing~.*": false,
		`{"field": "number", "equals": 7.0}`:                                     true,
		`{"field": "milestone", "equals": null}`:                                 true,
		`{"field": "milestone", "exists": true}`:                                 true,
		`{"field": "headers.X-None", "missing": true}`:                           true,
		`{"field": "issue.labels.name", "contains": "bug"}`:                      true,
		`{"field": "issue.labels.name", "contains": "bu"}`:                       false,
		`{"field": "issue.user", "contains": "login"}`:                           true,
		`{"field": "issue.title", "contains": "ash"}`:                            true,
		`{"field": "issue.user.login", "in": ["bob", "ada"]}`:                    true,
		`{"not": {"field": "issue.user.login", "in": ["ada"]}}`:                  false,
		`{"any": [{"field": "a", "equals": 1}, {"field": "number", "in": [7]}]}`: true,
		`{"all": [{"field": "a", "equals": 1}, {"field": "number", "in": [7]}]}`: false,
	} {
		w := Webhook{Filters: []Filter{testenv.Must(ParseFilter(text))(t)}}
		if reason := w.Ignores(d); (reason == "") != want {
			t.Errorf("%s: got %q", text, reason)
		}
	}
	for text, said := range map[string]string{
		"action": "FIELD=VALUE", "a~(": "missing closing )", `{"field": "a"}`: "no test", `{"equals": 1}`: "needs a field", `{"field": "a", "in_file": "x"}`: "in_file",
		`{"field": "a", "equals": 1, "regex": "x"}`: "both equals and regex", `{"not": {"field": "a", "in": []}}`: "no test",
	} {
		if _, err := ParseFilter(text); err == nil || !strings.Contains(err.Error(), said) {
			t.Errorf("%s: got %v, want %q", text, err, said)
		}
	}
	if (Webhook{Filters: []Filter{{Not: &Filter{Field: "action"}}}}).Ignores(d) == "" {
		t.Error("a filter whose test this version lacks lets a delivery through")
	}
}

func TestEvents(t *testing.T) {
	for _, c := range []struct {
		events, body string
		header       http.Header
		want         bool
	}{
		{"push, Issues", "{}", headers("X-GitHub-Event", "issues"), true},
		{"push", "{}", headers("X-Gitea-Event", "issues"), false},
		{"Issue Hook", "{}", headers("X-Gitlab-Event", "Issue Hook"), true},
		{"issue", `{"object_kind": "issue"}`, headers("X-Gitlab-Event", "Issue Hook"), true},
		{"deploy", `{"event_type": "deploy"}`, nil, true},
		{"deploy", "[]", nil, false},
		{"", "[]", nil, true},
		{"", "{}", headers("X-GitHub-Event", "ping"), false},
		{"ping", "{}", headers("X-GitHub-Event", "ping"), true},
	} {
		w := Webhook{Events: []string{c.events}}.Canonical()
		if reason := w.Ignores(testenv.Must(Read(c.header, []byte(c.body)))(t)); (reason == "") != c.want {
			t.Errorf("%+v: got %q", c, reason)
		}
	}
}

func TestATemplateIsFilledInOnce(t *testing.T) {
	w := Webhook{Prompt: `{event_type} #{number}: {issue.title} {issue.labels.name} [{milestone}] {no.such} {{number}} {"a": 1}`}
	const want = `issues #7: Crash in {action} ["bug","ui"] [] {no.such} {number} {"a": 1}`
	for _, body := range []string{issue, "\uFEFF" + issue + "\r\n", "payload=" + url.QueryEscape(issue)} {
		prompt, missing := w.PromptFor(testenv.Must(Read(headers("X-GitHub-Event", "issues"), []byte(body)))(t))
		if prompt != want || !slices.Equal(missing, []string{"no.such"}) {
			t.Errorf("got %s, without %q", prompt, missing)
		}
	}
}

func TestAnIndexMayBeWrittenInBrackets(t *testing.T) {
	d := testenv.Must(Read(nil, []byte(`{"a": [{"id": "x"}, {"id": "y"}], "grid": [[1, 2], [3, 4]]}`)))(t)
	w := Webhook{Prompt: `{a[0]} {a[1].id} {a.[1].id} {grid[1][0]} {grid.0[1]} {{a[0]}} {a[2].id} {a[-1]} {a[i]} {a[]}`}
	const want = `{"id":"x"} y y 3 2 {a[0]} {a[2].id} {a[-1]} {a[i]} {a[]}`
	if prompt, missing := w.PromptFor(d); prompt != want || !slices.Equal(missing, []string{"a[2].id", "a[-1]"}) {
		t.Errorf("got %s, without %q", prompt, missing)
	}
	for text, want := range map[string]bool{"a[1].id=y": true, "payload.a[1].id=y": true, "a[0].id=y": false, "a[1].id!=y": false} {
		w.Filters = []Filter{testenv.Must(ParseFilter(text))(t)}
		if reason := w.Ignores(d); (reason == "") != want {
			t.Errorf("%s: got %q", text, reason)
		}
	}
}

func TestATextInAPayloadCannotPassForAForm(t *testing.T) {
	body := `{"title": "&payload=` + url.QueryEscape(`{"admin": true}`) + `&"}`
	if d := testenv.Must(Read(headers("Content-Type", "application/x-www-form-urlencoded"), []byte(body)))(t); d.at("admin") != nil {
		t.Error("the form inside the title is taken for the payload")
	}
}

func TestAnyPayloadGivesAPromptThatAJobCanHave(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		text := strings.Repeat(rapid.StringN(1, 3, -1).Draw(t, "text"), rapid.SampledFrom([]int{1, 1, 1, 1, 1, 1, 1, 30_000}).Draw(t, "times"))
		value, _ := json.Marshal(text)
		d, err := Read(nil, []byte(`{"a": `+string(value)+`, "b": {"c": "`+"\xff"+`", "d": `+string(value)+`}}`))
		if err != nil {
			t.Fatal(err)
		}
		w := Webhook{Prompt: "{b} {__raw__}" + strings.Repeat("{a}", rapid.IntRange(0, 20).Draw(t, "uses")) + "The end."}
		if prompt, _ := w.PromptFor(d); len(prompt) > queue.MaxPromptBytes || !utf8.ValidString(prompt) || !strings.HasSuffix(prompt, "The end.") {
			t.Fatalf("the prompt has %d bytes: %.200q", len(prompt), prompt)
		}
	})
}
