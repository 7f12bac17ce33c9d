package client

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/store/page"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/store/token"
	"github.com/drover-fleet/drover/internal/webhook"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
	"github.com/drover-fleet/drover/tools/skills"
)

// Code says what kind of error it is. Programs should branch on it, and not on the message.
type Code string

// The codes that a server sends.
const (
	CodeInvalid        Code = "invalid"
	CodeUnknownField   Code = "unknown_field"
	CodeBadCursor      Code = "bad_cursor"
	CodeInvalidJob     Code = "invalid_job"
	CodeInvalidCronJob Code = "invalid_cron_job"
	CodeInvalidProfile Code = "invalid_profile"
	CodeInvalidSkill   Code = "invalid_skill"
	CodeInvalidMessage Code = "invalid_message"
	CodeCardRefused    Code = "card_refused"

	CodeUnauthorized Code = "unauthorized"
	CodeForbidden    Code = "forbidden"
	// CodeNotAllowed means that a submitter has asked for the work of another, or for more than its profile allows.
	CodeNotAllowed Code = "not_allowed"

	CodeNotFound          Code = "not_found"
	CodeNoRoute           Code = "no_route"
	CodeRunNotFound       Code = "run_not_found"
	CodeCronJobNotFound   Code = "cron_job_not_found"
	CodeCardNotFound      Code = "card_not_found"
	CodeBatchNotFound     Code = "batch_not_found"
	CodeProfileNotFound   Code = "profile_not_found"
	CodeSkillNotFound     Code = "skill_not_found"
	CodeTokenNotFound     Code = "token_not_found"
	CodeWorkspaceNotFound Code = "workspace_not_found"
	CodeFilesNotFound     Code = "files_not_found"
	CodeWebhookNotFound   Code = "webhook_not_found"
	CodeWrongMethod       Code = "wrong_method"

	CodeConflict Code = "conflict"
	// CodeKeyConflict means that the key names something other than was asked for. Error.ID says what.
	CodeKeyConflict     Code = "key_conflict"
	CodeRunNotEnded     Code = "run_not_ended"
	CodeQuestionGone    Code = "question_gone"
	CodeTooLarge        Code = "too_large"
	CodeTooManyRequests Code = "too_many_requests"
	CodeTokenExists     Code = "token_exists"

	CodeInternal    Code = "internal"
	CodeUnavailable Code = "unavailable"
	CodeStoreFull   Code = "store_full"
	CodeNotMigrated Code = "not_migrated"
)

// The codes that a Client gives by itself.
const (
	CodeUnreachable  Code = "unreachable"
	CodeNotDrover    Code = "not_drover"
	CodeServerTooOld Code = "server_too_old"
)

// kind ties a code to its HTTP status, and to the store's sentinel error that it stands for.
type kind struct {
	code     Code
	status   int
	sentinel error
}

// kinds has the most general code of each status first.
func kinds() []kind {
	return []kind{
		{CodeInvalid, http.StatusBadRequest, nil},
		{CodeUnknownField, http.StatusBadRequest, nil},
		{CodeBadCursor, http.StatusBadRequest, page.ErrBadCursor},
		{CodeInvalidJob, http.StatusBadRequest, queue.ErrInvalidJob},
		{CodeInvalidCronJob, http.StatusBadRequest, cron.ErrInvalid},
		{CodeInvalidProfile, http.StatusBadRequest, profile.ErrInvalid},
		{CodeInvalidSkill, http.StatusBadRequest, skills.ErrInvalid},
		{CodeInvalidMessage, http.StatusBadRequest, queue.ErrInvalidMessage},
		{CodeCardRefused, http.StatusBadRequest, kanban.ErrRefused},
		{CodeUnauthorized, http.StatusUnauthorized, nil},
		{CodeForbidden, http.StatusForbidden, nil},
		{CodeNotAllowed, http.StatusForbidden, queue.ErrForbidden},
		{CodeNotFound, http.StatusNotFound, nil},
		{CodeNoRoute, http.StatusNotFound, nil},
		{CodeRunNotFound, http.StatusNotFound, queue.ErrNotFound},
		{CodeCronJobNotFound, http.StatusNotFound, cron.ErrNotFound},
		{CodeCardNotFound, http.StatusNotFound, kanban.ErrNotFound},
		{CodeBatchNotFound, http.StatusNotFound, protocol.ErrNotFound},
		{CodeProfileNotFound, http.StatusNotFound, profile.ErrNotFound},
		{CodeSkillNotFound, http.StatusNotFound, skills.ErrNotFound},
		{CodeTokenNotFound, http.StatusNotFound, token.ErrNotFound},
		{CodeWorkspaceNotFound, http.StatusNotFound, queue.ErrNoWorkspace},
		{CodeFilesNotFound, http.StatusNotFound, queue.ErrFilesGone},
		{CodeWebhookNotFound, http.StatusNotFound, webhook.ErrNotFound},
		{CodeWrongMethod, http.StatusMethodNotAllowed, nil},
		{CodeConflict, http.StatusConflict, nil},
		{CodeTokenExists, http.StatusConflict, token.ErrExists},
		{CodeKeyConflict, http.StatusConflict, nil},
		{CodeRunNotEnded, http.StatusConflict, queue.ErrNotEnded},
		{CodeQuestionGone, http.StatusConflict, queue.ErrQuestionGone},
		{CodeTooLarge, http.StatusRequestEntityTooLarge, nil},
		{CodeTooManyRequests, http.StatusTooManyRequests, webhook.ErrTooManyRequests},
		{CodeInternal, http.StatusInternalServerError, nil},
		{CodeUnavailable, http.StatusServiceUnavailable, nil},
		{CodeStoreFull, http.StatusServiceUnavailable, queue.ErrFull},
		{CodeNotMigrated, http.StatusServiceUnavailable, queue.ErrNotMigrated},
		{CodeUnreachable, http.StatusBadGateway, nil},
		{CodeNotDrover, http.StatusMisdirectedRequest, nil},
		{CodeServerTooOld, http.StatusUpgradeRequired, nil},
	}
}

func (c Code) kind() kind {
	for _, k := range kinds() {
		if k.code == c {
			return k
		}
	}
	return kind{c, http.StatusInternalServerError, nil}
}

// Status is the HTTP status that goes with the code.
func (c Code) Status() int { return c.kind().status }

// Error is the body of every reply that is an error.
type Error struct {
	// Message names the cause and the fix.
	Message string `json:"error"`
	Code    Code   `json:"code"`
	// ID comes with CodeKeyConflict.
	ID string `json:"id,omitempty"`
}

// Errorf returns an *Error with that code.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Errorf(format, args...).Error()}
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the error of a store that the code stands for, if there is one.
func (e *Error) Unwrap() error { return e.Code.kind().sentinel }

// Permanent reports whether the same request would be refused again.
func (e *Error) Permanent() bool { return e.Code.Status() < http.StatusInternalServerError }

// AsError returns any error that is not nil as the API reports it. One of no known kind is CodeInternal.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return &Error{Message: err.Error(), Code: known.Code, ID: known.ID}
	}
	for _, k := range kinds() {
		if k.sentinel != nil && errors.Is(err, k.sentinel) {
			return &Error{Message: err.Error(), Code: k.code}
		}
	}
	return &Error{Message: err.Error(), Code: CodeInternal}
}
