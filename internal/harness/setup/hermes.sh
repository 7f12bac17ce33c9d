case $MODEL_PROTOCOL in
messages) mode=anthropic_messages url=$ANTHROPIC_BASE_URL ;;
responses) mode=codex_responses url=$OPENAI_BASE_URL ;;
*) mode=chat_completions url=$OPENAI_BASE_URL ;;
esac
export HERMES_HOME="$HARNESS_HOME"
cat >"$HERMES_HOME/config.yaml" <<END
model: {provider: custom, default: $MODEL_NAME_JSON, base_url: "$url", api_key: "\${OPENAI_API_KEY}", api_mode: $mode, context_length: $MODEL_CONTEXT_LENGTH}
model_catalog: {enabled: false}
security: {allow_lazy_installs: false, tirith_enabled: false}
END
