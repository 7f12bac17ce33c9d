package wiring

import (
	"os"
	"slices"

	"github.com/drover-fleet/drover/internal/config"
	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/tools/discord"
	"github.com/drover-fleet/drover/tools/file"
	"github.com/drover-fleet/drover/tools/homeassistant"
	"github.com/drover-fleet/drover/tools/imagegen"
	"github.com/drover-fleet/drover/tools/mcp"
	"github.com/drover-fleet/drover/tools/messaging"
	"github.com/drover-fleet/drover/tools/tts"
	"github.com/drover-fleet/drover/tools/vision"
)

func (w *Wiring) serviceToolsets() []tools.Toolset {
	set := w.settings
	files, guard := file.Config{Home: set.Home}, w.netguard()

	images := imagegen.Config{Provider: set.ImageGen.Provider, Model: set.ImageGen.Model, Files: files, Guard: guard}
	images.BaseURL, images.APIKey = set.ImageGen.Fal.BaseURL, set.ImageGen.Fal.Key
	if images.Provider == model.TypeOpenAI {
		images.BaseURL, images.APIKey = w.openAIServer(set.ImageGen.OpenAI)
	}
	speech := tts.Config{Provider: set.TTS.Provider, Voice: set.TTS.Espeak.Voice, Files: files}
	if own := set.TTS.OpenAI; speech.Provider == model.TypeOpenAI {
		speech.Model, speech.Voice = own.Model, own.Voice
		speech.BaseURL, speech.APIKey = w.openAIServer(own.OpenAIServer)
	}
	guilds := discord.Toolsets(discord.Config{Token: set.Discord.BotToken, BaseURL: set.Discord.BaseURL})
	return append(slices.Concat(w.MCPToolsets(), guilds),
		homeassistant.Toolset(homeassistant.Config(set.HomeAssistant)),
		imagegen.Toolset(images),
		messaging.Toolset(messaging.Config{Targets: w.targets(), Files: files}),
		tts.Toolset(speech),
		vision.Toolset(vision.Config{Provider: set.Auxiliary.Vision.Provider, Model: set.Auxiliary.Vision.Model, Files: files, Guard: guard}),
	)
}

// openAIServer takes the address and the key from one place, so that no key goes
// to an address other than the one that it was set beside.
func (w *Wiring) openAIServer(own config.OpenAIServer) (baseURL, key string) {
	if own != (config.OpenAIServer{}) {
		return own.BaseURL, own.APIKey
	}
	p, _ := w.settings.Provider(model.TypeOpenAI) // A provider type is always a known name.
	return p.BaseURL, p.APIKey
}

// MCPToolsets returns a toolset for each entry of mcp_servers. The caller closes those that it loads.
func (w *Wiring) MCPToolsets() []tools.Toolset {
	servers := map[string]mcp.Server{}
	for name, set := range w.settings.MCPServers {
		server := mcp.Server{
			Command: set.Command, Args: set.Args, Env: set.Env,
			URL: set.URL, Headers: set.Headers, SSE: set.Transport == "sse",
			SkipVerify: set.SSLVerify == "false", CAFile: set.SSLVerify.File(), ClientCert: set.ClientCert, ClientKey: set.ClientKey,
			Disabled: !set.Enabled, Timeout: set.Timeout, ConnectTimeout: set.ConnectTimeout, Parallel: set.Parallel,
			Include: set.Tools.Include, Exclude: set.Tools.Exclude, NoResources: !set.Tools.Resources, NoPrompts: !set.Tools.Prompts,
		}
		if set.Auth == "oauth" {
			server.OAuth = new(mcp.OAuth(set.OAuth))
		}
		servers[name] = server
	}
	return mcp.Toolsets(mcp.Config{Servers: servers, Environ: os.Environ()})
}
