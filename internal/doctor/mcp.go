package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/tools"
)

// mcpTimeout leaves a check the time to end a server that ignores SIGTERM.
const mcpTimeout = checkTimeout - 5*time.Second

// mcpChecks has one for each MCP server that is switched on, under its toolset's name.
func (d *doctor) mcpChecks() (checks []check) {
	for _, toolset := range d.MCPToolsets() {
		name := strings.TrimPrefix(toolset.Name, "mcp-")
		if d.settings.MCPServers[name].Enabled {
			checks = append(checks, check{toolset.Name, func(ctx context.Context) []Finding { return checkMCP(ctx, name, toolset) }})
		}
	}
	return checks
}

// checkMCP starts or dials the server as a worker would, and lists its tools. It calls none.
func checkMCP(ctx context.Context, name string, toolset tools.Toolset) []Finding {
	defer toolset.Close()
	server := "the MCP server " + name
	fix := fmt.Sprintf("correct the server or its entry mcp_servers.%s, or set mcp_servers.%[1]s.enabled to false", name)
	if toolset.Needs != "" {
		return found(Failed, server+" needs "+toolset.Needs, fix)
	}
	ctx, cancel := context.WithTimeout(ctx, mcpTimeout)
	defer cancel()
	listed, err := toolset.Load(ctx)
	switch {
	case err == nil:
		return found(OK, server+" offers "+display.Count(len(listed), "tool"), "")
	case ctx.Err() != nil:
		// A worker waits longer, and a server may be downloading itself.
		return found(Warning, fmt.Sprintf("%s gave no answer in %s", server, mcpTimeout),
			fmt.Sprintf("run 'drover tools show %s', which waits for all of mcp_servers.%s.connect_timeout", toolset.Name, name))
	}
	return found(Failed, fmt.Sprintf("%s cannot be used: %v", server, err), fix)
}
