package acpllm

import (
	"errors"
	"fmt"
	"time"

	"acp-llm/eino/internal/rpc"
	"acp-llm/eino/protocol"
	"github.com/cloudwego/eino/schema"
)

// Error is a failure of acp-llm or of the agent. A context that ends gives its own error instead.
type Error struct {
	// Kind says what went wrong, in a form that a program can act on.
	Kind protocol.ErrorKind
	// Message names the cause and, where there is one, the next step.
	Message string
	// Partial is what the agent had answered before the failure, or nil.
	Partial *schema.Message
	// ResetsAt is when the limit that was reached resets, or zero.
	ResetsAt time.Time
	// MayHaveActed says that asking again could repeat what the agent did.
	MayHaveActed bool
	// Stderr is the end of what the agent wrote there, without known secrets.
	Stderr string

	cause error
}

func (e *Error) Error() string { return "acp-llm: " + e.Message }

func (e *Error) Unwrap() error { return e.cause }

func invalid(format string, args ...any) error {
	return &Error{Kind: protocol.ErrorKindInvalidInput, Message: fmt.Sprintf(format, args...)}
}

func unsupported(format string, args ...any) error {
	return &Error{Kind: protocol.ErrorKindUnsupported, Message: fmt.Sprintf(format, args...)}
}

func publicError(err error) error {
	var gone *rpc.Gone
	if errors.As(err, &gone) {
		message := fmt.Sprintf("the acp-llm program is not running: %v. Make a new ChatModel", gone)
		if gone.WasClosed {
			message = "this model was closed with Close. Make a new ChatModel"
		}
		// Nobody is left to say whether the prompt arrived.
		return &Error{Kind: protocol.ErrorKindClosed, Message: message, MayHaveActed: true}
	}
	var refused *rpc.Refused
	if !errors.As(err, &refused) {
		return err
	}
	data := refused.Data
	public := &Error{Kind: data.Kind, Message: refused.Message, MayHaveActed: data.MayHaveActed, Stderr: data.Stderr}
	if data.Partial != nil {
		public.Partial = wholeMessage(data.Partial)
	}
	if resetsAt, err := time.Parse(time.RFC3339, valueOr(data.ResetsAt, "")); err == nil {
		public.ResetsAt = resetsAt
	}
	return public
}
