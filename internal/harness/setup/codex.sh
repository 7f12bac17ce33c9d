export CODEX_HOME="$HARNESS_HOME"
cat >"$CODEX_HOME/config.toml" <<END
model = $MODEL_NAME_JSON
model_provider = "drover"
model_context_window = $MODEL_CONTEXT_LENGTH
approval_policy = "never"
sandbox_mode = "danger-full-access"
web_search = "disabled"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = { apps = false, plugins = false, remote_plugin = false, daemon_auto_start = false, shell_snapshot = false }
model_providers.drover = { name = "drover", base_url = "$OPENAI_BASE_URL", env_key = "OPENAI_API_KEY", stream_idle_timeout_ms = 3600000 }
END
