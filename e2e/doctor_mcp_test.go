package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
)

func TestDoctorNamesEachMCPServerThatFailsAndLeavesNoneRunning(t *testing.T) {
	t.Parallel()
	h := newHome(t, modeltest.Always(modeltest.Say("OK")))
	settings, script := filepath.Join(h.dir, "config.yaml"), h.write("server.sh", "sleep 611 &\n"+mcpServer)
	h.write(settings, fmt.Sprintf(`mcp_servers:
  good: {command: sh, args: [%q]}
  absent: {command: no-such-program}
  crashing: {command: sh, args: [-c, 'echo refused >&2; exit 3']}
  remote: {url: "http://%s/mcp"}
  empty: {args: [x]}
  late: {command: sleep, args: ["612"], connect_timeout: 1}
  silent: {command: sh, args: [-c, "trap '' TERM; sleep 613"]}
`, h.path(script), testenv.FreeAddr(t)))
	h.expectFindings(1, "ok mcp-good: 1 tool", "failed mcp-absent: mcp_servers.absent.command", "failed mcp-crashing: last wrote: refused",
		"failed mcp-remote: connection refused", "failed mcp-empty: mcp_servers.empty.url", "failed mcp-late: mcp_servers.late.connect_timeout",
		"warning mcp-silent: drover tools show mcp-silent")
	testenv.Eventually(t, "no server is left", func() bool { return !h.runs("sleep 611") && !h.runs("sleep 612") && !h.runs("sleep 613") })

	h.write(settings, `mcp_servers:
  unused: {command: no-such-program, enabled: false}
  crashing: {command: sh, args: [-c, 'echo "refused $API_TOKEN" >&2; exit 3'], env: {API_TOKEN: n0t-for-the-screen}}
`)
	if said := h.run("doctor").expect(1, "").stdout; strings.Contains(said, "mcp-unused") || strings.Contains(said, "n0t-for-the-screen") {
		t.Errorf("it says\n%s", said)
	}
}
