package hermes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/api/webhookenv"
	"github.com/drover-fleet/drover/internal/config"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/text/template"
	"github.com/drover-fleet/drover/internal/text/textfile"
	"github.com/drover-fleet/drover/internal/text/yamlfile"
	"github.com/drover-fleet/drover/internal/webhook"
)

const (
	subscriptionsFile = "webhook_subscriptions.json"
	// noSecret has Hermes take requests that are not signed.
	noSecret = "INSECURE_NO_AUTH"
)

// webhookPlatform is platforms.webhook in config.yaml.
type webhookPlatform struct {
	Enabled *bool `yaml:"enabled"`
	Extra   struct {
		Secret       string               `yaml:"secret"`
		RateLimit    int                  `yaml:"rate_limit"`
		MaxBodyBytes int                  `yaml:"max_body_bytes"`
		Routes       map[string]yaml.Node `yaml:"routes"`
	} `yaml:"extra"`
}

// route is one of that platform's, or an entry of the subscriptions' file.
type route struct {
	Description string `json:"description"`
	// Events are not names, since GitLab's hold spaces.
	Events       json.RawMessage `json:"events"`
	Filters      json.RawMessage `json:"filters"`
	Secret       label           `json:"secret"`
	Profile      string          `json:"profile"`
	Prompt       string          `json:"prompt"`
	Skills       names           `json:"skills"`
	Toolsets     names           `json:"toolsets"`
	Deliver      string          `json:"deliver"`
	DeliverExtra struct {
		Chat   label `json:"chat_id"`
		Thread label `json:"thread_id"`
		Topic  label `json:"message_thread_id"`
	} `json:"deliver_extra"`
	DeliverOnly flag            `json:"deliver_only"`
	Script      string          `json:"script"`
	CronJob     label           `json:"cron_job"`
	Enabled     *flag           `json:"enabled"`
	CreatedAt   json.RawMessage `json:"created_at"`
}

type plannedWebhook struct {
	webhook.Webhook
	label, secret string
	notes         notes
	err           error
}

func (im *importer) planWebhooks() (planned []plannedWebhook) {
	for _, h := range im.homes {
		platform, routes := im.readRoutes(h)
		for _, name := range slices.Sorted(maps.Keys(routes)) {
			p := plannedWebhook{label: h.label(name)}
			p.Name, p.Profile = name, h.profile
			p.RateLimit, p.MaxBodyBytes = max(0, platform.Extra.RateLimit), min(max(0, platform.Extra.MaxBodyBytes), webhook.MaxBodyBytes)
			// Each of Hermes's profiles has addresses of its own.
			if h != im.main() {
				p.Name = h.profile + "-" + name
			}
			p.secret = cmp.Or(h.expand(platform.Extra.Secret), h.variable("WEBHOOK_SECRET"))
			p.err = im.planWebhook(&p, h, routes[name])
			if p.err == nil && slices.ContainsFunc(planned, func(other plannedWebhook) bool { return other.err == nil && other.SecretEnv == p.SecretEnv }) {
				p.err = errors.New("an earlier webhook has nearly the same name: rename one, and import again")
			}
			if platform.Enabled != nil && !*platform.Enabled {
				p.notes.add("webhooks were switched off in Hermes")
			}
			planned = append(planned, p)
		}
	}
	return planned
}

// readRoutes returns the JSON of a home's routes, by name. As in Hermes, config.yaml's come before the subscriptions.
func (im *importer) readRoutes(h *home) (platform webhookPlatform, routes map[string]json.RawMessage) {
	var subscribed map[string]json.RawMessage
	text, err := readText(filepath.Join(h.dir, subscriptionsFile))
	if err != nil || strings.TrimSpace(text) != "" && json.Unmarshal([]byte(text), &subscribed) != nil {
		im.report("file", h.label(subscriptionsFile), LeftOut, "it cannot be read as a JSON object of webhooks: fix it, and import again")
	}
	routes = map[string]json.RawMessage{}
	maps.Copy(routes, subscribed)
	if node := h.takeWebhookPlatform(); node != nil && node.Decode(&platform) != nil {
		// The parser's own message may quote a secret.
		im.report("setting", h.label("platforms.webhook"), LeftOut, fmt.Sprintf("a value from line %d on has the wrong type: fix it, and import again", node.Line))
		return webhookPlatform{}, routes
	}
	for name, node := range platform.Extra.Routes {
		var value any
		_ = node.Decode(&value)
		routes[name], _ = json.Marshal(value) // What JSON cannot hold is empty, and is reported as a route that cannot be read.
	}
	return platform, routes
}

// takeWebhookPlatform leaves the other platforms among the settings that nothing has used.
func (h *home) takeWebhookPlatform() (found *yaml.Node) {
	platforms := h.others["platforms"]
	if platforms == nil || platforms.Kind != yaml.MappingNode {
		return nil
	}
	rest := &yaml.Node{Kind: yaml.MappingNode}
	for _, pair := range yamlfile.Pairs(platforms) {
		if pair.Key.Value == "webhook" {
			found = cmp.Or(found, pair.Value)
		} else {
			rest.Content = append(rest.Content, pair.Key, pair.Value)
		}
	}
	h.others["platforms"] = rest
	return found
}

// planWebhook refuses a route that would start runs here for deliveries that start none in Hermes.
func (im *importer) planWebhook(p *plannedWebhook, h *home, raw json.RawMessage) error {
	var r route
	var keys map[string]json.RawMessage
	err := cmp.Or(json.Unmarshal(raw, &r), json.Unmarshal(raw, &keys))
	if len(r.Events) > 0 && json.Unmarshal(r.Events, &p.Events) != nil {
		p.Events = []string{template.Text(r.Events)}
	}
	switch mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err); {
	case isMistyped:
		return fmt.Errorf("its %s cannot be a JSON %s", cmp.Or(mistyped.Field, "entry"), mistyped.Value)
	case err != nil || keys == nil:
		return errors.New("its entry cannot be read")
	case r.Enabled != nil && !bool(*r.Enabled):
		return errors.New("it is switched off in Hermes")
	case r.Script != "":
		return errors.New("drover runs no script on a payload: subscribe it with --filter in the script's place")
	case bool(r.DeliverOnly):
		return errors.New("drover has no deliver_only: each webhook starts a run")
	case r.CronJob != "":
		return errors.New("a webhook in drover fires no cron job: subscribe it with that job's prompt")
	}
	if p.Filters, err = h.readFilters(r.Filters, &p.notes); err != nil {
		return fmt.Errorf("its filters cannot be carried over: %w", err)
	}
	p.Description, p.Prompt = r.Description, cmp.Or(r.Prompt, "Handle this {event_type} event:\n\n{__raw__}")
	p.Skills, p.Toolsets = []string(r.Skills), im.knownToolsets(slices.DeleteFunc(r.Toolsets, func(name string) bool { return name == "hermes-webhook" }), &p.notes)
	p.Profile = strings.TrimSpace(cmp.Or(r.Profile, p.Profile))
	if profile.Canonical(p.Profile) == profile.Default {
		p.Profile = ""
	}
	p.Deliver = im.planWebhookDelivery(h, r, &p.notes)
	p.secret = strings.TrimSpace(cmp.Or(h.expand(string(r.Secret)), p.secret))
	p.SecretEnv = "HERMES_" + strings.ToUpper(strings.ReplaceAll(slug(p.Name), "-", "_")) + "_" + webhookenv.Default
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if _, known := fields.Of(&r).Get(key); !known {
			p.notes.add("drover has no %.40s", key)
		}
	}
	p.Webhook = p.Canonical()
	_, err = p.Validate()
	return err
}

func (im *importer) planWebhookDelivery(h *home, r route, n *notes) []string {
	extra := r.DeliverExtra
	place := strings.TrimRight(fmt.Sprintf("%s:%s:%s", r.Deliver, extra.Chat, cmp.Or(extra.Thread, extra.Topic)), ":")
	switch {
	case r.Deliver == "" || r.Deliver == "log":
		return nil
	case r.Deliver == "github_comment":
		n.add("its result is not posted as a comment, which drover cannot do")
		return nil
	case len(template.Paths(place)) > 0:
		n.add("it is not delivered to %.80s, since a payload chooses no target in drover", place)
		return nil
	}
	targets := im.planDelivery(h, job{Deliver: names{place}}, new(notes))
	if len(targets) == 0 {
		n.add("it is not delivered to %.80s: add a target, and name it with 'drover export' and 'drover apply'", place)
	}
	return targets
}

// routeFilter is a filter that may also name a file of values.
type routeFilter struct {
	webhook.Filter
	InFile string        `json:"in_file"`
	All    []routeFilter `json:"all"`
	Any    []routeFilter `json:"any"`
	Not    *routeFilter  `json:"not"`
}

// readFilters takes a list of filters, or one.
func (h *home) readFilters(raw json.RawMessage, n *notes) ([]webhook.Filter, error) {
	if template.Text(raw) == "" || template.Text(raw) == "{}" {
		return nil, nil
	}
	if raw[0] == '{' {
		raw = slices.Concat([]byte("["), raw, []byte("]"))
	}
	var written []routeFilter
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&written); err != nil {
		return nil, err
	}
	return h.convertFilters(written, n)
}

func (h *home) convertFilters(written []routeFilter, n *notes) (filters []webhook.Filter, err error) {
	for _, w := range written {
		f := w.Filter
		var errs [4]error
		f.All, errs[0] = h.convertFilters(w.All, n)
		f.Any, errs[1] = h.convertFilters(w.Any, n)
		if w.Not != nil {
			var one []webhook.Filter
			if one, errs[2] = h.convertFilters([]routeFilter{*w.Not}, n); errs[2] == nil {
				f.Not = &one[0]
			}
		}
		if w.InFile != "" {
			f.In, errs[3] = h.readValues(w.InFile)
			n.add("its filter has a copy of %.200s, and does not follow that file", w.InFile)
		}
		if err := cmp.Or(errs[:]...); err != nil {
			return nil, err
		}
		filters = append(filters, f)
	}
	return filters, nil
}

// readValues reads a file of in_file: a JSON list, the keys of a JSON object, or else lines.
func (h *home) readValues(path string) (values []json.RawMessage, err error) {
	dir, err := filepath.Abs(h.dir)
	if err != nil {
		return nil, err
	}
	content, err := readInside(dir, below(strings.TrimPrefix(path, dir+"/"), ".hermes"), 256<<10)
	if err != nil {
		return nil, err
	}
	text := textfile.Clean(content)
	if json.Unmarshal([]byte(text), &values) == nil {
		return values, nil
	}
	var object map[string]json.RawMessage
	words := strings.Split(text, "\n")
	if json.Unmarshal([]byte(text), &object) == nil {
		words = slices.Sorted(maps.Keys(object))
	}
	for _, word := range words {
		if word = strings.TrimSpace(word); word != "" {
			quoted, _ := json.Marshal(word) // A string can always be encoded.
			values = append(values, quoted)
		}
	}
	return values, nil
}

func (im *importer) storeWebhooks(ctx context.Context, planned []plannedWebhook) error {
	for _, p := range planned {
		if p.err == nil && !im.profiles[profile.Canonical(p.Profile)] {
			p.err = fmt.Errorf("its profile %.80q is left out", p.Profile)
		}
		if p.err != nil {
			im.report("webhook", p.label, LeftOut, p.err.Error())
			continue
		}
		switch _, err := im.Fleet.Webhook(ctx, p.Name); {
		case err == nil:
			im.report("webhook", p.label, Present)
			continue
		case !errors.Is(err, webhook.ErrNotFound):
			return err
		}
		asJob := plannedJob{notes: p.notes}
		asJob.Profile, asJob.Skills = p.Profile, p.Skills
		im.renameSkills(&asJob)
		p.Skills, p.notes = asJob.Skills, asJob.notes
		if err := im.storeWebhookSecret(&p); err != nil {
			return err
		}
		if err := im.write(func() error { return im.Fleet.ImportWebhook(ctx, p.Webhook) }); err != nil {
			return err
		}
		p.notes.add("point its sender at /webhooks/%s on drover's server", p.Name)
		im.report("webhook", p.label, Imported, p.notes...)
	}
	return nil
}

// storeWebhookSecret comes before the webhook, so that an import which is interrupted between the two loses neither.
func (im *importer) storeWebhookSecret(p *plannedWebhook) error {
	switch own := im.Settings.WebhookSecret(p.SecretEnv); {
	case p.secret == "" || p.secret == noSecret:
		p.notes.add("it has no secret, and takes no delivery until the servers have one in %s", p.SecretEnv)
	case own != "" && own != p.secret:
		p.notes.add("its secret is not carried over, since your own %s stays", p.SecretEnv)
	default:
		p.notes.add("its secret is %s in .env, which the servers need", p.SecretEnv)
		return im.write(func() error { return config.SetVariable(im.Settings.Home, p.SecretEnv, p.secret) })
	}
	return nil
}
