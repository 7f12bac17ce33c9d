// Package config reads drover's settings from their layers, and edits the
// files in the home. No error or warning holds a secret.
//
// A setting is one field of a section's struct, with these tags:
//
//	yaml     its key in the section (required)
//	help     one line for `config show` and the docs (required)
//	default  its default, as a user would write it
//	env      its variables, strongest first; otherwise DROVER_<SECTION>_<KEY>
//	secret   "true", or "password" for a URL of which only that is secret
//	oneof    the words it accepts, with commas
//	min      the least number or duration it accepts
//	as       "path" expands ~, "name" lowers the case, "url" checks the address,
//	         "entries" reads a list's item {a: 1, b: 2} as "a=1 b=2", "records" does
//	         that for a mapping's values, and "json" reads a mapping of any depth as a JSON object
//	schemes  the schemes that a URL may have, with commas
//	shorthand  "true" if a plain value in the section's place means this setting
//	prefix   on a section: what its variables start with
//
// A field is a string, bool, int, float64, time.Duration, a type with
// UnmarshalText, a slice of those, or a map[string]string. A struct is a
// section, an embedded struct adds its fields to the section, and a map of
// structs is a section of entries that users name. The sections are in the files
// section_*.go, and the other files are the engine. After adding a field, run
//
//	go test ./internal/config -update
package config

// Settings is everything that can be set.
type Settings struct {
	Redis         Redis                `yaml:"redis"`
	Blobs         Blobs                `yaml:"blobs"`
	Model         Model                `yaml:"model"`
	Providers     map[string]Provider  `yaml:"providers"`
	Fallbacks     []Fallback           `yaml:"fallback_providers" as:"entries" help:"The models that take a run's steps while its own is down, in order: names of providers, or entries such as {provider: NAME, model: NAME}."`
	Prices        []Price              `yaml:"prices" as:"records" help:"US dollars for a million tokens, by model, as in my-model: input=2 cached_input=0.2 output=10."`
	Budget        Budget               `yaml:"budget"`
	Agent         Agent                `yaml:"agent"`
	Harnesses     map[string]Harness   `yaml:"harnesses"`
	Guardrails    Guardrails           `yaml:"tool_loop_guardrails"`
	Worker        Worker               `yaml:"worker"`
	Monitor       Monitor              `yaml:"monitor"`
	Runs          Runs                 `yaml:"runs"`
	Checkpoints   Checkpoints          `yaml:"checkpoints"`
	Repos         Repos                `yaml:"repos"`
	Audit         Audit                `yaml:"audit"`
	Server        Server               `yaml:"server"`
	Kanban        Kanban               `yaml:"kanban"`
	Terminal      Terminal             `yaml:"terminal" prefix:"TERMINAL"`
	JobSecrets    map[string]Secret    `yaml:"secrets"`
	Memory        Memory               `yaml:"memory"`
	Platforms     Platforms            `yaml:"platform_toolsets"`
	Delegation    Delegation           `yaml:"delegation"`
	CodeExecution CodeExecution        `yaml:"code_execution"`
	Web           Web                  `yaml:"web"`
	Browser       Browser              `yaml:"browser"`
	Auxiliary     Auxiliary            `yaml:"auxiliary"`
	ImageGen      ImageGen             `yaml:"image_gen"`
	TTS           TTS                  `yaml:"tts"`
	Discord       Discord              `yaml:"discord"`
	HomeAssistant HomeAssistant        `yaml:"homeassistant"`
	MCPServers    map[string]MCPServer `yaml:"mcp_servers"`
	Targets       map[string]Target    `yaml:"targets"`
	Approvals     Approvals            `yaml:"approvals"`
	Allowlist     []string             `yaml:"command_allowlist" help:"Globs for dangerous commands that need no approval."`
	Security      Security             `yaml:"security"`
	Display       Display              `yaml:"display"`
	Log           Log                  `yaml:"log"`
}
