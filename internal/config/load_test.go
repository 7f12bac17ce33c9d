package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/drover-fleet/drover/internal/testenv"
)

const secret = "hunter" + "2-hunter3"

// A setup is the layers of one test.
type setup struct {
	admin, yaml, dotenv string
	env, flags          map[string]string
}

func (s setup) options(t *testing.T) Options {
	t.Helper()
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); isWithheld(name) {
			t.Setenv(name, "")
		}
	}
	for name, text := range s.env {
		t.Setenv(name, text)
	}
	home := t.TempDir()
	for name, text := range map[string]string{"admin.yaml": s.admin, configName: s.yaml, dotenvName: s.dotenv} {
		if text != "" {
			testenv.NoError(t, os.WriteFile(filepath.Join(home, name), []byte(text), 0o644))
		}
	}
	return Options{Home: home, AdminFile: filepath.Join(home, "admin.yaml"), Flags: s.flags}
}

func (s setup) load(t *testing.T) *Loaded { t.Helper(); return load(t, s.options(t)) }

func load(t *testing.T, opts Options) *Loaded {
	t.Helper()
	l, err := Load(opts)
	testenv.NoError(t, err)
	return l
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got\n%+v\nwant\n%+v", got, want)
	}
}

type vars = map[string]string

func TestDefaults(t *testing.T) {
	l := setup{}.load(t)
	equal(t, l.Worker, Worker{Concurrency: 32, Queues: []Queue{{"default", 4}, {"cron", 4}, {"kanban", 3}, {"batch", 1}}, Lease: 5 * time.Second, DrainTimeout: 25 * time.Second})
	equal(t, l.Agent, Agent{Toolsets: []string{"terminal", "file"}, MaxSteps: 100, Timeout: 2 * time.Hour, HarnessIdleTimeout: 10 * time.Minute})
	equal(t, l.Terminal.Timeout, 180*time.Second)
	equal(t, l.Origin("agent.toolsets").IsSet(), false)
	equal(t, l.Warnings, nil)
}

func TestStrongerLayerWins(t *testing.T) {
	s := setup{}
	for i, add := range []func(){
		func() { s.yaml = "worker: {concurrency: 1}" },
		func() { s.dotenv = "DROVER_CONCURRENCY=2" },
		func() { s.env = vars{"DROVER_CONCURRENCY": "3"} },
		func() { s.flags = vars{"worker.concurrency": "4"} },
		func() { s.admin = "worker: {concurrency: 5}" },
	} {
		add()
		l := s.load(t)
		equal(t, l.Worker.Concurrency, i+1)
		equal(t, l.Origin("worker.concurrency"), Origin(i+1))
		equal(t, len(l.Warnings) == 1, s.admin != "")
	}
}

func TestFormsOfValues(t *testing.T) {
	for _, c := range []struct {
		setup
		key, want string
	}{
		{setup{yaml: "model: big"}, "model.name", "big"},
		{setup{yaml: "model: {name: 4.10}"}, "model.name", "4.10"},
		{setup{yaml: "Agent:\n  Max-Steps: 7"}, "agent.max_steps", "7"},
		{setup{yaml: "agent:\n\u00A0\u00A0max_steps:\u00A07"}, "agent.max_steps", "7"},
		{setup{yaml: "agent.max_steps: 7"}, "AGENT.max_steps", "7"},
		{setup{yaml: "agent:\n  toolsets:\n  - Web\n  - file"}, "agent.toolsets", "web,file"},
		{setup{yaml: "agent: {toolsets: []}"}, "agent.toolsets", ""},
		{setup{yaml: "worker: {queues: [a, b: 2, 'c:3']}"}, "worker.queues", "a:1,b:2,c:3"},
		{setup{yaml: "worker: {queues: {b: 2}}"}, "worker.queues", "b:2"},
		{setup{yaml: "log: {level: DEBUG}"}, "log.level", "debug"},
		{setup{yaml: "x: &x {model: m, script: s}\nproviders: {a: {<<: *x, model: n}}"}, "providers.a.model", "n"},
		{setup{yaml: "providers: {a: &x {<<: *x, script: s}, b: *x}"}, "providers.b.script", "s"},
		{setup{yaml: "model: {script: ~/s}", env: vars{"HOME": "/h"}}, "model.script", "/h/s"},
		{setup{yaml: "model: a", env: vars{"DROVER_MODEL": " "}, dotenv: "DROVER_MODEL= # none"}, "model.name", "a"},
		{setup{yaml: "model: ${M}", env: vars{"M": "a\nlog: {level: x}"}}, "model.name", "a\nlog: {level: x}"},
		{setup{yaml: "model: $${M}-${NONE:-b}"}, "model.name", "${M}-b"},
		{setup{admin: "terminal:\n  auto_source_bashrc: ${B}", dotenv: "B=Off"}, "terminal.auto_source_bashrc", "false"},
		{setup{env: vars{"DROVER_AGENT_TOOLSETS": `["a,b", "c"]`}}, "agent.toolsets", `["a,b","c"]`},
		{setup{env: vars{"DROVER_AGENT_TOOLSETS": "a, b,"}}, "agent.toolsets", "a,b"},
		{setup{env: vars{"TERMINAL_ENV": "ssh"}, dotenv: "TERMINAL_BACKEND=docker"}, "terminal.backend", "ssh"},
		{setup{env: vars{"TERMINAL_ENV": "ssh", "TERMINAL_BACKEND": "docker"}}, "terminal.backend", "docker"},
		{setup{env: vars{"DROVER_PROVIDERS_MY_BOX_MAX_TOKENS": "9"}}, "providers.my_box.max_tokens", "9"},
		{setup{env: vars{"DROVER_PROVIDERS_MY_BOX_MODEL": "b"}, yaml: "providers: {my-box: {model: a}}"}, "providers.my-box.model", "b"},
		{setup{dotenv: `DROVER_MODEL="say \"hi\"" # note`}, "model.name", `say "hi"`},
		{setup{dotenv: `DROVER_MODEL="a\nb\\"`}, "model.name", "a\nb\\"},
		{setup{dotenv: `DROVER_MODEL='a\n # ${B}'`}, "model.name", `a\n # ${B}`},
		{setup{dotenv: "DROVER_MODEL=a#b'c"}, "model.name", "a#b'c"},
		{setup{dotenv: "export drover_model = pa$WORD # note"}, "model.name", "pa$WORD"},
		{setup{dotenv: "A='x\ny'\nDROVER_MODEL=\"${A}${B}\"", env: vars{"B": "z"}}, "model.name", "x\nyz"},
	} {
		t.Run(c.key, func(t *testing.T) {
			l := c.load(t)
			entry, err := l.Get(c.key)
			testenv.NoError(t, err)
			equal(t, entry.Value, c.want)
			equal(t, l.Warnings, nil)
		})
	}
}

func TestServerURLMustBeHTTP(t *testing.T) {
	equal(t, setup{env: vars{"DROVER_URL": "https://drover.example"}}.load(t).Server.URL, "https://drover.example")
	for _, address := range []string{"drover.example:7420", "redis://drover.example", "http://"} {
		_, err := Load(setup{env: vars{"DROVER_URL": address}}.options(t))
		if err == nil || !strings.Contains(err.Error(), "DROVER_URL") || !strings.Contains(err.Error(), "a URL that starts with http:// or https://") {
			t.Errorf("%s gave %v", address, err)
		}
	}
}

func TestFilesFromWindowsReadLikeCleanOnes(t *testing.T) {
	utf16 := func(text string) string {
		encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		testenv.NoError(t, err)
		return encoded
	}
	for _, save := range []func(string) string{utf16, func(text string) string { return "\uFEFF" + text }} {
		l := setup{yaml: save("agent:\r\n  max_steps: 7\r\n"), dotenv: save("DROVER_MODEL=é\r\n")}.load(t)
		equal(t, l.Agent.MaxSteps, 7)
		equal(t, l.Model.Name, "é")
	}
}

func TestBadInputIsOneLineWithoutSecrets(t *testing.T) {
	for want, s := range map[string]setup{
		`config.yaml:2: worker.concurrency cannot be "0": it accepts a whole number, 1 or more`: {yaml: "worker:\n  concurrency: 0"},
		`.env:3: agent.timeout cannot be "soon": it accepts a duration`:                         {dotenv: "# a\n\nDROVER_AGENT_TIMEOUT=soon"},
		`DROVER_LOG_LEVEL: log.level cannot be "inf": it accepts one of debug`:                  {env: vars{"DROVER_LOG_LEVEL": "inf"}},
		`(did you mean anthropic?)`:                              {flags: vars{"model.provider": "antropic"}},
		`worker.queues cannot be "a:0"`:                          {flags: vars{"worker.queues": "a:0"}},
		`agent.max_steps gets a bad value from ${K}`:             {yaml: "agent:\n  max_steps: ${K}", dotenv: "K=" + secret},
		`redis.url has a bad value: it accepts a URL that start`: {env: vars{"DROVER_REDIS_URL": ":" + secret + "@host"}},
		`percent-encoded`:                                        {env: vars{"DROVER_REDIS_URL": "redis://:" + secret + "/x@host"}},
		`.env:2: this line is not NAME=value`:                    {dotenv: "A=1\n" + secret + "\nB=" + secret},
		`.env:1: the quotes in the value of A`:                   {dotenv: `A="` + secret + "\nB=\"x\"\n"},
		`config.yaml:1: model is a section`:                      {yaml: "model:\n  api_key:" + secret},
		`config.yaml:2: not valid YAML (a * refer`:               {yaml: "model:\n  api_key: *" + secret},
		`config.yaml:5: not valid YAML`:                          {yaml: "log:\n  level: info\nmodel:\n    name: a\n  api_key: " + secret + "\nagent:\n"},
		`indent with spaces`:                                     {yaml: "model:\n\tname: a"},
		`:3: model.name is already set on line 1`:                {yaml: "model: a\nModel:\n  name: b"},
		`:2: a second YAML document`:                             {yaml: "model: a\n---\nmodel: b"},
		`model.name has a list or section`:                       {yaml: "model: {name: [a]}"},
		`admin.yaml:1: settings are written as`:                  {admin: "KEY=" + secret},
		`a name in providers may hold only`:                      {yaml: "providers: {a b: {model: c}}"},
		`at most 1 MB`:                                           {yaml: strings.Repeat("#", maxFileSize+1)},
	} {
		t.Run("", func(t *testing.T) {
			_, err := Load(s.options(t))
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) || strings.Contains(err.Error(), "\n") {
				t.Errorf("got %v, want one line with %s", err, want)
			}
		})
	}
}

func TestUnknownNamesWarnWithTheNearest(t *testing.T) {
	l := setup{
		yaml:   "wroker: {lease: 1}\nagent: {max_step: 1}\nproviders: {a: {base_ur: x}}\nconcurrency: 3\nmodel: ${DROVER_MINE}${NONE}",
		dotenv: "TERMINAL_TIMEOT=1\nOTHER=1",
		env:    vars{"DROVER_MODL": "a", "DROVER_TEST_X": "1", "TERMINAL_EMULATOR": "x", "DROVER_MINE": "m"},
	}.load(t)
	equal(t, strings.ReplaceAll(strings.Join(l.Warnings, "\n"), l.Home+"/", ""), `config.yaml:1: unknown key "wroker"; the nearest known one is worker
config.yaml:2: unknown key "agent.max_step"; the nearest known one is agent.max_steps
config.yaml:3: unknown key "providers.a.base_ur"; the nearest known one is providers.a.base_url
config.yaml:4: unknown key "concurrency"; the nearest known one is worker.concurrency
config.yaml:5: ${NONE} is not set, so it counts as empty
environment: unknown variable DROVER_MODL; the nearest known one is DROVER_MODEL
.env:1: unknown variable TERMINAL_TIMEOT; the nearest known one is TERMINAL_TIMEOUT`)
}

func TestAKeyGoesOnlyToItsOwnServer(t *testing.T) {
	const entries = "providers: {box: {base_url: 'http://box', model: small}, claude: {type: anthropic}, paid: {api_key: own}}\n"
	for _, c := range []struct {
		model, ask string
		want       Provider
	}{
		{"{base_url: 'http://m'}", "", Provider{Type: "openai", BaseURL: "http://m", APIKey: "o"}},
		{"{provider: anthropic, api_key: k}", "", Provider{Type: "anthropic", APIKey: "k"}},
		{"{provider: box}", "", Provider{Type: "openai", BaseURL: "http://box", Model: "small"}},
		{"{provider: box, name: big, api_key: k}", "", Provider{Type: "openai", BaseURL: "http://box", Model: "big", APIKey: "k"}},
		{"{provider: box, base_url: 'http://m', api_key: k}", "", Provider{Type: "openai", BaseURL: "http://box", Model: "small"}},
		{"{provider: paid, base_url: 'http://m'}", "", Provider{Type: "openai", APIKey: "own"}},
		{"{name: big, api_key: k}", "box", Provider{Type: "openai", BaseURL: "http://box", Model: "small"}},
		{"{api_key: k}", "Claude", Provider{Type: "anthropic", APIKey: "a"}},
	} {
		got, err := setup{yaml: entries + "model: " + c.model, dotenv: "OPENAI_API_KEY=o\nANTHROPIC_API_KEY=a"}.load(t).Provider(c.ask)
		testenv.NoError(t, err)
		equal(t, got, c.want)
	}
}

func TestNoProviderEntryGetsAroundTheAdministrator(t *testing.T) {
	got, err := setup{
		admin: "model: {base_url: 'http://ours'}\nproviders: {openai: {model: approved}}",
		yaml:  "model: other\nproviders: {openai: {base_url: 'http://mine', api_key: mine}}",
	}.load(t).Provider("")
	testenv.NoError(t, err)
	equal(t, got, Provider{Type: "openai", BaseURL: "http://ours", Model: "approved"})
}

func TestSecretsAreMaskedAndListed(t *testing.T) {
	l := setup{
		yaml:   "model: {api_key: overridden}\nredis: {url: 'redis://me:p%40ss@host/0?password=second'}",
		dotenv: "DROVER_API_KEY=" + secret + "\nMY_TOKEN=tokentoken\nDB=pg://u:dbpass@h\nUSE_AUTH=true\nREGION=eu-west-1\nDROVER_MODEL_MAX_TOKENS=100000",
		env:    vars{"SUDO_PASSWORD": "sudo", "SLACK_BOT_TOKEN": "slackslack1"},
	}.load(t)
	want := []string{secret, "slackslack1", "overridden", "tokentoken", "dbpass", "p%40ss", "second", "p@ss", "sudo"}
	equal(t, l.Secrets(), want)
	shown, err := json.Marshal(l.Entries())
	testenv.NoError(t, err)
	if strings.Contains(string(shown), secret) {
		t.Errorf("shows the key: %s", shown)
	}
	equal(t, l.Entries()[0].Value, "redis://me:***@host/0?password=***")
}

func TestAPasswordIsAlsoASecretAsBasicAuthenticationSendsIt(t *testing.T) {
	l := setup{env: vars{"DROVER_BASE_URL": "http://u:p%40ssword@host/v1"}}.load(t)
	equal(t, slices.Contains(l.Secrets(), "dTpwQHNzd29yZA"), true)
}

func TestCommandsGetNoKeys(t *testing.T) {
	gets := map[string]bool{
		"DROVER_MODEL": false, "TERMINAL_CWD": false, "SUDO_PASSWORD": false, "OPENAI_API_KEY": false, "DROVER_API_KEY": false,
		"VAULTED": false, "INDIRECT": false, "TELEGRAM_BOT_TOKEN": false, "VIRTUAL_ENV": false, "GH_TOKEN": true, "AWS_SECRET_ACCESS_KEY": true,
	}
	s := setup{
		yaml:   "providers: {a: {api_key: '${VAULTED}${FILED}'}}\nterminal: {env_passthrough: [GH_TOKEN, OPENAI_API_KEY, VAULTED, DROVER_API_KEY, MINE]}",
		dotenv: "MINE=x\nFILED=${INDIRECT}",
		env:    vars{},
	}
	for name := range gets {
		s.env[name] = "x"
	}
	gets["MINE"] = false
	l := s.load(t)
	for name, want := range gets {
		if got := slices.Contains(l.CommandEnv(), name+"=x"); got != want {
			t.Errorf("commands get %s: %v, want %v", name, got, want)
		}
	}
	equal(t, len(l.Warnings), 4)
}

func TestAnyMapOfStructsIsASectionOfEntries(t *testing.T) {
	type server struct {
		Env            map[string]string `yaml:"env"`
		Timeout        time.Duration     `yaml:"timeout" default:"5"`
		ConnectTimeout time.Duration     `yaml:"connect_timeout"`
	}
	type settings struct {
		Servers map[string]server `yaml:"servers"`
	}
	opts := setup{yaml: "servers: {a: {env: {Name: 1}}}", env: vars{"DROVER_SERVERS_B_CONNECT_TIMEOUT": "1"}}.options(t)
	l, got := Loaded{sources: &sources{root: rootOf[settings]()}}, settings{}
	testenv.NoError(t, l.sources.read(opts.Home, opts))
	testenv.NoError(t, l.fill(l.sources.root, reflect.ValueOf(&got).Elem()))
	equal(t, got.Servers, map[string]server{"a": {vars{"Name": "1"}, 5 * time.Second, 0}, "b": {nil, 5 * time.Second, time.Second}})
}
