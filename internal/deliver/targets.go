package deliver

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/suggest"
)

// Local is the target that sends nothing: the result is only kept.
const Local = "local"

const (
	all = "all"
	// origin is Hermes's name for the chat that made a job, and there is none here.
	origin = "origin"
)

// These are the types of target.
const (
	webhook  = "webhook"
	slack    = "slack"
	discord  = "discord"
	telegram = "telegram"
	email    = "email"
)

// ErrUnknownTarget marks a name that is no target's.
var ErrUnknownTarget = errors.New("unknown delivery target")

// Target is where messages go, and what it takes to send there.
type Target struct {
	// Type is webhook, slack, discord, telegram or email.
	Type string
	// URL is the webhook, the base of Telegram's API, or the mail server.
	URL string
	// Secret signs a webhook's requests.
	Secret string
	// Token, Chat and Thread are Telegram's. Slack needs the first two for files.
	Token, Chat string
	Thread      int
	// Chats are the others that an agent may write to, each ID or ID:THREAD.
	Chats []string
	// The rest is for e-mail.
	From               string
	To                 []string
	Username, Password string
}

// Targets holds the targets by their names, which are in lower case.
type Targets map[string]Target

// With returns the targets with more names, which Resolve then accepts.
func (t Targets) With(names []string) Targets {
	all := Targets{}
	for _, name := range names {
		all[name] = Target{}
	}
	maps.Copy(all, t)
	return all
}

// Resolve turns names as users write them, also with commas, into a list for
// Enqueue. "all" is every target, and "local" and "origin" are none.
func (t Targets) Resolve(names ...string) ([]string, error) {
	known := slices.Sorted(maps.Keys(t))
	var found []string
	for name := range strings.SplitSeq(strings.ToLower(strings.Join(names, ",")), ",") {
		name = strings.TrimSpace(name)
		switch {
		case name == "" || name == Local || name == origin:
		case name == all && len(known) > 0:
			found = append(found, known...)
		case slices.Contains(known, name):
			found = append(found, name)
		case len(known) == 0:
			return nil, fmt.Errorf("%w %.80q: only local is set up; add one, such as with 'drover config set targets.slack.url URL'", ErrUnknownTarget, name)
		default:
			return nil, fmt.Errorf("%w %.80q: %s", ErrUnknownTarget, name, suggest.Choices(name, append(known, Local, all)))
		}
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

// typeOf is the target's type, or else its name if that is one.
func (t Targets) typeOf(name string) string {
	if t[name].Type == "" && slices.Contains([]string{slack, discord, telegram, email}, name) {
		return name
	}
	return cmp.Or(t[name].Type, webhook)
}

// Check refuses a target that lacks what its type needs.
func (t Targets) Check() error {
	for _, name := range slices.Sorted(maps.Keys(t)) {
		if err := t.check(name); err != nil {
			return err
		}
	}
	return nil
}

// check says what a target lacks, by the name of its setting.
func (t Targets) check(name string) error {
	target, kind := t[name], t.typeOf(name)
	needs := func(setting, what string) error {
		return fmt.Errorf("the %s target %s needs %s: set targets.%[2]s.%[4]s", kind, name, what, setting)
	}
	scheme, _, _ := strings.Cut(strings.ToLower(target.URL), "://")
	switch {
	case name == Local || name == all || name == origin:
		return fmt.Errorf("a target cannot be named %s, which has a meaning of its own: rename targets.%[1]s", name)
	case !slices.Contains([]string{webhook, slack, discord, telegram, email}, kind):
		return needs("type", "a type of webhook, slack, discord, telegram or email")
	case kind == email && scheme != "smtp" && scheme != "smtps":
		return needs("url", "a mail server, as smtp://HOST:587 or smtps://HOST:465")
	case kind == email && !isAddress(target.From):
		return needs("from", "a sender's address")
	case kind == email && (len(target.To) == 0 || slices.ContainsFunc(target.To, func(to string) bool { return !isAddress(to) })):
		return needs("to", "the recipients' addresses")
	case kind == email:
		return nil
	case kind == telegram && target.Token == "":
		return needs("token", "a bot's token")
	case kind == telegram && target.Chat == "":
		return needs("chat", "a chat's id")
	case scheme != "http" && scheme != "https" && (kind != telegram || target.URL != ""):
		return needs("url", "an address that starts with https://")
	}
	if target.Secret == "" {
		return nil
	}
	if _, err := signer(target.Secret); err != nil {
		return needs("secret", "base64 after whsec_, or a secret without that prefix")
	}
	return nil
}
