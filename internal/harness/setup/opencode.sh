case $MODEL_PROTOCOL in
messages) sdk=anthropic ;;
responses) sdk=openai ;;
*) sdk=openai-compatible ;;
esac
export XDG_DATA_HOME="$HARNESS_HOME/data" XDG_STATE_HOME="$HARNESS_HOME/state" XDG_CONFIG_HOME="$HARNESS_HOME/config"
# It fetches its library for plugins at each start, unless that seems to be there.
mkdir -p "$XDG_CONFIG_HOME/opencode/node_modules"
echo '{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}' >"$XDG_CONFIG_HOME/opencode/package-lock.json"
export OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_LSP_DOWNLOAD=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1 OPENCODE_PURE=1
export OPENCODE_CONFIG_CONTENT='{"model": "drover/model", "enabled_providers": ["drover"], "autoupdate": false, "share": "disabled", "snapshot": false,
"provider": {"drover": {"npm": "@ai-sdk/'$sdk'", "options": {"baseURL": "'$OPENAI_BASE_URL'", "apiKey": "{env:OPENAI_API_KEY}", "timeout": false},
"models": {"model": {"id": '$MODEL_NAME_JSON', "limit": {"context": '$MODEL_CONTEXT_LENGTH', "output": 32000}}}}}}'
