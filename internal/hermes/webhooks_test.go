package hermes

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/webhook"
)

func TestWebhooksAreCarriedOverOrNamed(t *testing.T) {
	f := newFixture(t, map[string]string{
		".env": "HOOK=route-words-kept-private\nTELEGRAM_BOT_TOKEN=123:abc\n",
		"config.yaml": `platforms:
  webhook:
    enabled: true
    extra:
      port: 8644
      secret: shared-words-kept-private
      rate_limit: 10
      routes:
        review:
          events: [Merge Request Hook]
          secret: ${HOOK}
          prompt: Review {object_attributes.title}
          deliver: github_comment
          deliver_extra: {repo: "{repository.full_name}"}
          coalesce: {key: a}
          filters:
            not: {field: user.name, in_file: ~/.hermes/bots.txt}
        open: {secret: INSECURE_NO_AUTH, events: push, deliver: telegram, deliver_extra: {chat_id: "{chat}"}}
        scripted: {script: drop.py}
        direct: {deliver_only: true}
        ahead: {filters: [{field: a, regex: "(?!x)"}]}
        outside: {filters: [{field: a, in_file: /etc/passwd}]}
`,
		"bots.txt":                "dependabot\r\n\r\nrenovate\r\n",
		"skills/house/SKILL.md":   "---\nname: style\ndescription: Style.\n---\nWrite.",
		"profiles/ops/SOUL.md":    "Be calm.",
		"profiles/broken/SOUL.md": "Be calm.",
		subscriptionsFile: `{"review": {"prompt": "overridden"}, "odd": {"prompt": 5}, "lost": {"profile": "nobody"}, "alerts": {"description": "d", "events": [], "prompt": "{text}",
			"skills": ["house"], "deliver": "telegram", "deliver_extra": {"chat_id": -100}, "profile": "default", "created_at": "2026-01-01T00:00:00Z"}}`,
		"profiles/ops/" + subscriptionsFile:    `{"alerts": {"prompt": "p", "secret": "ops-words-kept-private", "deliver": "log"}}`,
		"profiles/broken/" + subscriptionsFile: `{"a": `,
	})
	report := f.carry(
		"review imported", "not posted as a comment", "drover has no coalesce", "a copy of ~/.hermes/bots.txt",
		"a payload chooses no target", "takes no delivery until the servers have one in HERMES_OPEN_WEBHOOK_SECRET",
		"scripted left_out [drover runs no script", "direct left_out", "ahead left_out [filter 1", "outside left_out", "odd left_out [its prompt cannot be a JSON number",
		`lost left_out [its profile "nobody"`, "broken: "+subscriptionsFile+" left_out", "/webhooks/ops-alerts",
	)
	stored := string(testenv.Must(json.Marshal(testenv.Must(webhook.NewStore(f.store.Redis()).List(t.Context()))(t)))(t))
	f.same("the webhooks", stored, "["+strings.Join([]string{
		`{"name":"alerts","description":"d","prompt":"{text}","secret_env":"HERMES_ALERTS_WEBHOOK_SECRET","rate_limit":10,"deliver":["telegram-100"],"skills":["style"]}`,
		`{"name":"open","events":["push"],"prompt":"Handle this {event_type} event:\n\n{__raw__}","secret_env":"HERMES_OPEN_WEBHOOK_SECRET","rate_limit":10}`,
		`{"name":"ops-alerts","prompt":"p","secret_env":"HERMES_OPS_ALERTS_WEBHOOK_SECRET","profile":"ops"}`,
		`{"name":"review","events":["Merge Request Hook"],"filters":[{"not":{"field":"user.name","in":["dependabot","renovate"]}}],` +
			`"prompt":"Review {object_attributes.title}","secret_env":"HERMES_REVIEW_WEBHOOK_SECRET","rate_limit":10}`,
	}, ",")+"]")
	for name, want := range map[string]string{"REVIEW": "route-words-kept-private", "ALERTS": "shared-words-kept-private", "OPS_ALERTS": "ops-words-kept-private", "OPEN": ""} {
		f.same("the secret of "+name, f.settings().WebhookSecret(fmt.Sprintf("HERMES_%s_WEBHOOK_SECRET", name)), want)
	}
	if strings.Contains(report, "kept-private") || strings.Contains(report, "setting platforms") {
		t.Errorf("the report is %s", report)
	}
}

func TestAFiltersFileIsFoundInAHomeOfAnyName(t *testing.T) {
	f := newFixture(t, map[string]string{"bots.txt": "renovate\n"})
	list := filepath.Join(f.dir, "bots.txt")
	f.write(filepath.Join(f.dir, "config.yaml"), "platforms: {webhook: {enabled: true, extra: {routes: {bots: {filters: [{field: a, in_file: "+list+"}]}}}}}")
	f.carry("bots imported", "a copy of "+list)
}
