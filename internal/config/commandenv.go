package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/api/webhookenv"
	"github.com/drover-fleet/drover/internal/text/lazy"
)

// withheld matches the variables that a local command does not inherit. General cloud credentials,
// such as AWS's, are not among them, since the user may want commands to have those.
// They are withheld only where they open the blob store.
var withheld = lazy.Regexp(`^(` + strings.Join([]string{
	`(DROVER|TERMINAL)_.*|SUDO_PASSWORD`,
	// Model providers.
	`(OPENAI|AZURE_OPENAI|ANTHROPIC|OPENROUTER|GOOGLE|GEMINI|DEEPSEEK|MISTRAL|GROQ|TOGETHER|PERPLEXITY|COHERE|FIREWORKS|XAI|NOUS|` +
		`CEREBRAS|NVIDIA|OLLAMA|DASHSCOPE|MOONSHOT|KIMI|MINIMAX|GLM|ZAI|AI_GATEWAY|HELICONE)_(API_KEY|ADMIN_KEY|BASE_URL|API_BASE|TOKEN|AUTH_TOKEN)`,
	`OPENAI_(ORG_ID|ORGANIZATION|PROJECT_ID)|CLAUDE_CODE_OAUTH_TOKEN|AWS_BEARER_TOKEN_BEDROCK`,
	// Tools and sandboxes.
	`(FIRECRAWL|TAVILY|EXA|PARALLEL|BRAVE|BRAVE_SEARCH|SERPER|BROWSERBASE|BROWSER_USE|ELEVENLABS|DAYTONA)_(API_KEY|API_URL|PROJECT_ID)`,
	`FAL_KEY|MODAL_TOKEN_(ID|SECRET)|VERCEL_(OIDC_)?TOKEN|GH_TOKEN|(GITHUB_APP|HASS)_.*`,
	// The collector of traces, whose address and headers may hold a key.
	`OTEL_EXPORTER_OTLP_.*`,
	// Messaging.
	`(TELEGRAM|DISCORD|SLACK|WHATSAPP|SIGNAL|MATRIX|MATTERMOST|TWILIO)_.*|EMAIL_(ADDRESS|PASSWORD|HOME_ADDRESS|(IMAP|SMTP)_.*)`,
	// These would make a command's installs land in the worker's own environment.
	`VIRTUAL_ENV|CONDA_PREFIX`,
}, "|") + `)$`)

func isWithheld(name string) bool {
	return withheld().MatchString(name) || webhookenv.IsDedicated(name)
}

// isOwnKey reports whether drover itself reads a secret from a variable that
// belongs to no setting.
func isOwnKey(name string) bool {
	return slices.ContainsFunc(providerTypes(), func(t string) bool { return usualKeyVariable(t) == name })
}

// ownKeys returns a test for the variables that no command may have.
func (s *sources) ownKeys() func(name string) bool {
	own := map[string]bool{}
	for _, assignments := range s.assignments {
		for _, a := range assignments {
			if a.mayHoldSecret() {
				for _, name := range append(a.variables(), a.refs...) {
					own[name] = true
				}
			}
		}
	}
	// These are not secret, even when a secret setting refers to them, and every shell needs them.
	for _, name := range []string{"HOME", "PATH", "USER", "TMPDIR"} {
		delete(own, name)
	}
	return func(name string) bool {
		return own[name] || isOwnKey(name) || strings.HasPrefix(name, "DROVER_") && secretName().MatchString(name)
	}
}

// CommandEnv returns the environment for local commands: this process's own,
// without drover's settings and well-known keys, and with nothing from .env.
// It is never nil, which os/exec would take to mean the whole environment.
func (l *Loaded) CommandEnv() []string {
	env, own := []string{}, l.sources.ownKeys()
	for _, pair := range l.sources.environ {
		name, _, _ := strings.Cut(pair, "=")
		if !own(name) && (!isWithheld(name) && !l.opensBlobStore(name) || slices.Contains(l.Terminal.EnvPassthrough, name)) {
			env = append(env, pair)
		}
	}
	return env
}

func (l *Loaded) checkPassthrough() {
	s, own := l.sources, l.sources.ownKeys()
	for _, name := range l.Terminal.EnvPassthrough {
		switch {
		case own(name):
			s.warnf("terminal.env_passthrough: %s is one of drover's own keys, so commands do not get it", name)
		case s.lookup(name).origin == FromDotenv:
			s.warnf("terminal.env_passthrough: %s is only in .env, which commands never see: set it in the environment", name)
		}
	}
}

// ContainerEnv returns the variables that enter a Docker container, as NAME=value.
func (l *Loaded) ContainerEnv() []string {
	values := map[string]string{}
	maps.Copy(values, l.Terminal.DockerEnv)
	own := l.sources.ownKeys()
	for _, name := range l.Terminal.DockerForwardEnv {
		if text := l.sources.lookup(name).text; text != "" && !own(name) {
			values[name] = text
		}
	}
	var env []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		env = append(env, name+"="+values[name])
	}
	return env
}

func (l *Loaded) checkForwarded() {
	own := l.sources.ownKeys()
	for _, name := range l.Terminal.DockerForwardEnv {
		switch before, _, hasValue := strings.Cut(name, "="); {
		case hasValue:
			l.sources.warnf("terminal.docker_forward_env takes names only: put %s and its value in terminal.docker_env", before)
		case own(name):
			l.sources.warnf("terminal.docker_forward_env: %s holds one of drover's own secrets, so containers do not get it", name)
		}
	}
}
