package model

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// Servers share no error codes, so this file recognises why a request was rejected by the
// wording of the message.

const statusOverloaded = 529

func (f *failure) mentions(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(f.serverText, phrase) })
}

// rejects reports whether the server rejected the part of the request that a phrase names.
func (f *failure) rejects(phrases ...string) bool {
	return f.cause == nil && f.mentions(phrases...) && (f.status == http.StatusBadRequest || f.status == http.StatusUnprocessableEntity)
}

func (f *failure) noSuchPath() bool {
	return f.status == http.StatusNotFound || f.status == http.StatusMethodNotAllowed || f.status == http.StatusNotImplemented
}

// asksForResponses reports whether chat completions was refused in favour of Responses.
func (f *failure) asksForResponses() bool {
	phrases := []string{"/responses", "responses api", "responses endpoint", "unsupported_api_for_model", "chatcompletion operation does not work"}
	return f.rejects(phrases...) || f.noSuchPath() && f.mentions(phrases...)
}

// lacksResponses reports whether the server, or this model of it, has no Responses endpoint.
func (f *failure) lacksResponses() bool {
	return f.noSuchPath() && !f.mentions("model_not_found", "deploymentnotfound") ||
		f.rejects("not supported with the responses api", "responses api is enabled only", "responses operation does not work", "api version not supported")
}

func (f *failure) cannotVerifyReasoning() bool {
	return f.rejects("encrypted", "of type 'reasoning'", "'reasoning' item") || f.status < http.StatusInternalServerError && f.mentions("item with id")
}

// wantsStrictTurns reports whether the model's template refused the order of the
// roles. llama.cpp reports a template's error with status 500.
func (f *failure) wantsStrictTurns() bool {
	return f.mentions("unexpected role 'user' after", "roles must alternate", "successive user", "must alternate between")
}

// wantsShortIDs reports whether the form of a call's id was refused. A template does that with any status.
func (f *failure) wantsShortIDs() bool {
	return f.mentions("tool call id") && f.mentions("length of 9", "length 9") || f.rejects(".id'", "tool_call_id'") && f.mentions("too long")
}

var overflowWords = lazy.Regexp(strings.Join([]string{
	`context[ _-]?(length|size|window|limit|overflow|is full)`,
	`max(imum)?[ _](context|(model|prompt|input|seq(uence)?)[ _](len|tokens|size))`,
	`(prompt|input|conversation|messages?|history|context|text)([ _](length|tokens?|size))?[ _]((is|are|was) )?too[ _](long|large|big)`,
	`(prompt|input|conversation|messages?|request|total)[ _](token|length|has \d+ tokens|contains \d+ tokens)[^:]{0,80}(exceed|greater than|longer than|too long|must be <)`,
	`(prompt|input|conversation)s? exceeds?`,
	`input token count`,
	`tokens?[ _]limit`,
	`too many (input |prompt |total )?tokens`,
	`range of input length`,
	`reduce the (length|size) of`,
	"`inputs`.{0,40} tokens",
	`\bn_ctx\b`,
}, "|"))

// overflows reports whether a shorter conversation would be accepted.
func (f *failure) overflows() bool {
	switch {
	case f.status == http.StatusRequestEntityTooLarge, f.mentions("request too large"):
		return true
	case f.status == http.StatusTooManyRequests, f.mentions("throttl", "rate limit", "rate_limit", "please wait"):
		return false
	case f.aboutReplyLimit() && !f.mentions("context", "input", "prompt"):
		return false
	}
	return overflowWords().MatchString(f.serverText)
}

func (f *failure) aboutReplyLimit() bool {
	return f.mentions(fieldMaxTokens, fieldMaxCompletionTokens, "max_output_tokens")
}

// impliedStatus is the status that an error inside a stream would have had.
func (f *failure) impliedStatus() int {
	switch {
	case f.mentions("overloaded"):
		return statusOverloaded
	case f.mentions("rate_limit", "rate limit"):
		return http.StatusTooManyRequests
	case f.mentions("authentication_error"):
		return http.StatusUnauthorized
	case f.mentions("billing_error"):
		return http.StatusPaymentRequired
	case f.mentions("permission_error"):
		return http.StatusForbidden
	case f.mentions("not_found_error"):
		return http.StatusNotFound
	case f.mentions("invalid_request_error", "invalid_prompt", "invalid_encrypted_content", `_policy"`, "policy_violation", "invalid_image", `"image_`):
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

// classify sets f's class, trouble and cause, and returns the fix if there is one.
func (s *settings) classify(f *failure) (fix string) {
	switch {
	case f.status == http.StatusPaymentRequired, f.mentions("insufficient_quota", "credit balance", "spend_limit_reached"):
		f.trouble = Unavailable
		return "add credit to the account, or raise its spending limit"
	case f.status == http.StatusUnauthorized, f.mentions("api key not valid", "invalid_api_key"):
		f.trouble = WrongKey
		return "check " + s.credentials()
	case f.status == http.StatusForbidden:
		f.trouble = Forbidden
		return "check " + s.credentials() + ", and that the account may use this model"
	case f.mentions("tool_use_failed", "output_parse_failed", "tool call validation failed", "invalid sequence as part of tooluse"):
		// The server checked the model's call and found it malformed. The next may be right.
		f.class = broken
	case f.mentions("tool-call-parser", "enable-auto-tool-choice"):
		return "start vLLM with --enable-auto-tool-choice and --tool-call-parser"
	case f.mentions("--jinja"):
		return "start llama-server with --jinja"
	case f.mentions("does not support tools", "support tool use", "tool calling is not supported", "does not support function calling"):
		return fmt.Sprintf("choose a model that can call tools (--model or %s)", s.setting("model"))
	case f.noSuchPath(), f.mentions("model_not_found"):
		f.trouble = NotFound
		return s.fixForPath(f)
	case f.overflows():
		f.cause = ErrContextOverflow
		return s.fixForOverflow(f)
	case f.status == http.StatusTooManyRequests, f.status == statusOverloaded,
		f.status == http.StatusServiceUnavailable && (f.hasRetryAfter || f.mentions("overloaded", "loading model")):
		f.class, f.trouble = busy, Unavailable
	case f.status == http.StatusRequestTimeout, f.status == http.StatusConflict, f.status >= http.StatusInternalServerError:
		f.class, f.trouble = broken, ServerError
	case f.status < http.StatusBadRequest:
		f.trouble = NotFound
		return "redirects are not followed, so set " + s.setting("base_url") + " to the final address"
	default:
		return s.fixForRequest(f)
	}
	return ""
}

func (s *settings) fixForPath(f *failure) string {
	fix := fmt.Sprintf("check the model's name (--model or %s) and %s, now %s", s.setting("model"), s.setting("base_url"), s.address())
	switch {
	case s.Type == TypeOpenAI && s.base.Path == "":
		return fix + ", which usually ends in /v1"
	case s.Protocol == ProtocolChat && f.asksForResponses():
		return "set " + s.setting("protocol") + " to responses"
	case s.Protocol == ProtocolResponses:
		return fix + ", and set " + s.setting("protocol") + " to chat if the server has no Responses endpoint"
	}
	return fix
}

// fixForOverflow names the setting to change when an overflow comes from another limit than the context.
func (s *settings) fixForOverflow(f *failure) string {
	switch {
	case f.mentions("per min", "(tpm)"):
		return "the request is over the account's tokens per minute, so raise that limit or lower " + s.setting("context_length")
	case f.aboutReplyLimit():
		return "the reply's limit counts too, so check " + s.setting("max_tokens")
	}
	f.text = ErrContextOverflow.Error() + ": " + f.text
	return ""
}

// fixForRequest names the setting behind the part of a request that was refused.
func (s *settings) fixForRequest(f *failure) string {
	for field := range s.extraBody {
		if f.mentions(strings.ToLower(field)) {
			return "check " + s.setting("extra_body")
		}
	}
	switch {
	case s.Type == TypeOpenAI && f.asksForResponses() && !f.lacksResponses():
		return fmt.Sprintf("set %s to responses, or %s to none", s.setting("protocol"), effortSetting)
	case s.Type == TypeOpenAI && f.lacksResponses():
		return "set " + s.setting("protocol") + " to chat"
	case s.ReasoningEffort != "" && f.mentions(effortWords...):
		return "change " + effortSetting + ", or leave it unset"
	case f.mentions(fieldMaxCompletionTokens):
		return "check " + s.setting("max_tokens_field") + " and " + s.setting("max_tokens")
	case f.aboutReplyLimit():
		return "check " + s.setting("max_tokens")
	case f.mentions("'tools'", `"tools"`, "tools[", "tools.", "too many tools", "number of tools", "input_schema", "schema for function", "function_declarations"):
		return "give the job fewer --toolsets, or leave tools of an MCP server out with mcp_servers.NAME.tools.exclude"
	}
	return ""
}
