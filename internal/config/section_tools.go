package config

import (
	"strconv"
	"time"
)

// Memory limits what agents keep from run to run.
type Memory struct {
	MemoryCharLimit int `yaml:"memory_char_limit" default:"2200" min:"1" help:"Most characters in a profile's notes."`
	UserCharLimit   int `yaml:"user_char_limit" default:"1375" min:"1" help:"Most characters in what a profile knows of its user."`
}

// Delegation limits the children that an agent starts.
type Delegation struct {
	MaxConcurrentChildren int `yaml:"max_concurrent_children" default:"10" min:"1" help:"Most children in one call."`
	MaxSpawnDepth         int `yaml:"max_spawn_depth" default:"1" min:"1" help:"Generations of children; above 1, an orchestrator may delegate in turn."`
	MaxIterations         int `yaml:"max_iterations" default:"250" min:"1" help:"Most steps of one child, within its share of the run's."`
	ChildTimeoutSeconds   int `yaml:"child_timeout_seconds" default:"0" min:"0" help:"The longest that one child may take; 0 leaves it the run's time."`
	MaxSummaryChars       int `yaml:"max_summary_chars" default:"24000" min:"1" help:"How much of a child's answer its parent is shown."`
}

// CodeExecution limits the scripts that execute_code runs.
type CodeExecution struct {
	Timeout      time.Duration `yaml:"timeout" default:"300" min:"1ms" help:"How long a script may take."`
	MaxToolCalls int           `yaml:"max_tool_calls" default:"50" min:"1" help:"Most tool calls that one script makes."`
}

// Web says which service web_search uses.
type Web struct {
	Backend       string `yaml:"backend" as:"name" help:"The search service: tavily, searxng or brave. Unset: the first of those that is set up."`
	SearchBackend string `yaml:"search_backend" as:"name" help:"The same as web.backend, and stronger."`
	TavilyAPIKey  string `yaml:"tavily_api_key" env:"TAVILY_API_KEY" secret:"true" help:"The key for Tavily."`
	TavilyURL     string `yaml:"tavily_url" env:"TAVILY_BASE_URL" default:"https://api.tavily.com" as:"url" schemes:"https,http" help:"Where Tavily's API is."`
	SearXNGURL    string `yaml:"searxng_url" env:"SEARXNG_URL" secret:"password" as:"url" schemes:"https,http" help:"Your SearXNG instance, which must allow the json format."`
	BraveAPIKey   string `yaml:"brave_api_key" env:"BRAVE_SEARCH_API_KEY" secret:"true" help:"The key for Brave Search."`
	BraveURL      string `yaml:"brave_url" default:"https://api.search.brave.com" as:"url" schemes:"https,http" help:"Where Brave's API is."`
}

// Browser says which Chromium the browser tools drive, and for how long.
type Browser struct {
	Path              string        `yaml:"path" as:"path" help:"The Chromium or Chrome to start. Unset: the first on the PATH."`
	CDPURL            string        `yaml:"cdp_url" env:"BROWSER_CDP_URL" secret:"password" as:"url" schemes:"ws,wss,http,https" help:"A running browser's DevTools address, to use in place of starting one."`
	CDPUnguarded      bool          `yaml:"cdp_unguarded" default:"false" help:"Let the browser at cdp_url connect by itself, to any address, and not through the worker. For a hosted one that cannot reach the worker."`
	CommandTimeout    time.Duration `yaml:"command_timeout" default:"30" min:"1s" help:"How long one browser action may take."`
	InactivityTimeout time.Duration `yaml:"inactivity_timeout" default:"120" min:"1s" help:"An unused page is closed after this long, and so is a Chromium without pages."`
}

// Auxiliary holds the models that are asked beside a run's own.
type Auxiliary struct {
	Vision           AuxiliaryModel `yaml:"vision"`
	GoalJudge        GoalJudge      `yaml:"goal_judge"`
	TriageSpecifier  PlanningModel  `yaml:"triage_specifier"`
	KanbanDecomposer PlanningModel  `yaml:"kanban_decomposer"`
}

// GoalJudge names the model that judges the jobs with a goal.
type GoalJudge struct {
	Provider string `yaml:"provider" as:"name" help:"The provider that judges a job with --goal. Unset: the run's own."`
	Model    string `yaml:"model" help:"The model that judges it. Unset: that provider's model, or the run's own."`
}

// PlanningModel names the model that specifies or decomposes a card.
type PlanningModel struct {
	Provider string `yaml:"provider" as:"name" help:"The workers' provider for that task. Set it on the schedulers."`
	Model    string `yaml:"model" help:"The model for that task. With neither set: the card's."`
}

// AuxiliaryModel names a model in place of the run's own.
type AuxiliaryModel struct {
	Provider string `yaml:"provider" as:"name" help:"The provider that looks at images. Unset: the run's own."`
	Model    string `yaml:"model" help:"The model that looks at images. Unset: that provider's model, or the run's own."`
}

// ImageGen holds the settings of the toolset image_gen.
type ImageGen struct {
	Provider string       `yaml:"provider" default:"fal" oneof:"fal,openai" help:"Who makes images: fal, or any OpenAI-compatible server."`
	Model    string       `yaml:"model" help:"Its model. Unset: fal-ai/flux-2/klein/9b, or gpt-image-2."`
	Fal      Fal          `yaml:"fal"`
	OpenAI   OpenAIServer `yaml:"openai"`
}

// Fal is an account with fal.
type Fal struct {
	Key     string `yaml:"key" env:"FAL_KEY" secret:"true" help:"The key."`
	BaseURL string `yaml:"base_url" secret:"password" as:"url" schemes:"http,https" help:"The address of its queue. Unset: fal's own."`
}

// OpenAIServer is an OpenAI-compatible server for a tool.
type OpenAIServer struct {
	BaseURL string `yaml:"base_url" secret:"password" as:"url" schemes:"http,https" help:"The server's address. With neither this nor a key, both are the provider openai's."`
	APIKey  string `yaml:"api_key" secret:"true" help:"Its key."`
}

// TTS holds the settings of the toolset tts.
type TTS struct {
	Provider string    `yaml:"provider" default:"espeak" oneof:"espeak,openai" help:"Who speaks: espeak-ng on the worker, or any OpenAI-compatible server."`
	Espeak   Espeak    `yaml:"espeak"`
	OpenAI   OpenAITTS `yaml:"openai"`
}

// Espeak holds the settings of espeak-ng.
type Espeak struct {
	Voice string `yaml:"voice" help:"One of espeak-ng --voices. Unset: en."`
}

// OpenAITTS is an OpenAI-compatible server that speaks.
type OpenAITTS struct {
	OpenAIServer
	Model string `yaml:"model" help:"Its model. Unset: gpt-4o-mini-tts."`
	Voice string `yaml:"voice" help:"Its voice. Unset: alloy."`
}

// Discord holds the settings of the toolsets discord and discord_admin.
type Discord struct {
	BotToken string `yaml:"bot_token" env:"DISCORD_BOT_TOKEN" secret:"true" help:"The bot's token."`
	BaseURL  string `yaml:"base_url" secret:"password" as:"url" schemes:"http,https" help:"The address of the API. Unset: Discord's own, version 10."`
}

// HomeAssistant holds the settings of the toolset homeassistant.
type HomeAssistant struct {
	URL   string `yaml:"url" env:"HASS_URL" secret:"password" as:"url" schemes:"http,https" help:"The server's address. Unset: http://homeassistant.local:8123."`
	Token string `yaml:"token" env:"HASS_TOKEN" secret:"true" help:"A long-lived access token."`
}

// MCPServer is a server of the Model Context Protocol.
type MCPServer struct {
	Command        string            `yaml:"command" as:"path" help:"The program of a server that speaks over stdio."`
	Args           []string          `yaml:"args" help:"Its arguments."`
	Env            map[string]string `yaml:"env" secret:"true" help:"Its variables, beyond basics such as PATH and HOME."`
	URL            string            `yaml:"url" secret:"password" as:"url" schemes:"http,https" help:"The address of a server that speaks over HTTP."`
	Transport      string            `yaml:"transport" oneof:"http,sse" help:"sse for the older transport alone. Unset: streamable HTTP, and then that."`
	Headers        map[string]string `yaml:"headers" secret:"true" help:"Headers for each request to it."`
	Auth           string            `yaml:"auth" oneof:"header,oauth" help:"oauth signs in with client credentials. Unset: only the headers."`
	OAuth          MCPOAuth          `yaml:"oauth"`
	SSLVerify      Trust             `yaml:"ssl_verify" default:"true" help:"Check its certificate: true, false, or a PEM file of the authorities to trust."`
	ClientCert     string            `yaml:"client_cert" as:"path" help:"A PEM file with the certificate to show it."`
	ClientKey      string            `yaml:"client_key" as:"path" help:"That certificate's key. Unset: in the same file."`
	Enabled        bool              `yaml:"enabled" default:"true" help:"Offer its tools."`
	Timeout        time.Duration     `yaml:"timeout" default:"300s" min:"1ms" help:"How long a call may take."`
	ConnectTimeout time.Duration     `yaml:"connect_timeout" default:"60s" min:"1ms" help:"How long it may take to start, and to list its tools."`
	Parallel       bool              `yaml:"supports_parallel_tool_calls" default:"false" help:"Let the calls of a worker's runs overlap. Otherwise they take turns."`
	Tools          MCPTools          `yaml:"tools"`
}

// MCPOAuth is a client that is registered with a server's issuer.
type MCPOAuth struct {
	ClientID     string `yaml:"client_id" help:"The OAuth client's id."`
	ClientSecret string `yaml:"client_secret" secret:"true" help:"Its secret."`
}

// MCPTools picks what a server offers.
type MCPTools struct {
	Include   []string `yaml:"include" help:"Offer only these tools, by the server's own names."`
	Exclude   []string `yaml:"exclude" help:"Offer all but these, unless include is set."`
	Resources bool     `yaml:"resources" default:"true" help:"Add list_resources and read_resource, if the server has resources."`
	Prompts   bool     `yaml:"prompts" default:"true" help:"Add list_prompts and get_prompt, if the server has prompts."`
}

// Trust says which certificates to accept: "true", "false", or a file's path.
type Trust string

// UnmarshalText reads a switch in any of its forms, and expands a path's leading ~.
func (t *Trust) UnmarshalText(text []byte) error {
	*t = Trust(expandTilde(string(text)))
	if on, err := parseBool(string(text)); err == nil {
		*t = Trust(strconv.FormatBool(on))
	}
	return nil
}

// File is the path, if it is one.
func (t Trust) File() string {
	if t == "true" || t == "false" {
		return ""
	}
	return string(t)
}
