// Package rpc speaks JSON-RPC with a child process, one message to a line.
package rpc

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"

	"acp-llm/eino/protocol"
)

// Handler answers a permission request. Its context ends when no answer is wanted any more.
type Handler func(context.Context, *protocol.Permission) (*protocol.PermissionReply, error)

// Conn is the connection to one process. It is safe for concurrent use.
type Conn struct {
	handler   Handler
	stop      func()
	isClosing atomic.Bool

	writing sync.Mutex
	input   io.Writer

	mutex     sync.Mutex
	lastID    int64
	calls     map[string]*Call
	questions map[string]context.CancelFunc

	exited chan struct{}
	// These two may be read once exited is closed.
	cause, exitError error
}

// message has its id first, so that even one that is too large can be answered.
type message struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *protocol.Fault `json:"error,omitempty"`
}

func newConn(input io.Writer, handler Handler) *Conn {
	return &Conn{
		handler:   handler,
		input:     input,
		calls:     map[string]*Call{},
		questions: map[string]context.CancelFunc{},
		exited:    make(chan struct{}),
	}
}

// Stop tells the process to end, and does not wait.
func (c *Conn) Stop() { c.stop() }

// Close ends the process and waits for it.
func (c *Conn) Close() error {
	c.isClosing.Store(true)
	c.stop()
	<-c.exited
	return c.exitError
}

// Begin sends a request. It is cancelled when ctx ends, or by End.
func (c *Conn) Begin(ctx context.Context, method string, params any) (*Call, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(params)
	if err != nil {
		return nil, err
	}
	c.mutex.Lock()
	c.lastID++
	call := &Call{conn: c, ctx: ctx, id: strconv.AppendInt(nil, c.lastID, 10), ready: make(chan struct{}, 1)}
	c.calls[string(call.id)] = call
	c.mutex.Unlock()

	c.write(message{ID: call.id, Method: method, Params: encoded})
	call.unwatch = context.AfterFunc(ctx, call.cancel)
	return call, nil
}

// Request sends a request and reads its result.
func (c *Conn) Request(ctx context.Context, method string, params, result any) error {
	call, err := c.Begin(ctx, method, params)
	if err != nil {
		return err
	}
	defer call.End()
	return call.Wait(result, func([]protocol.Event) {})
}

func (c *Conn) notify(method string, params any) {
	if encoded, err := json.Marshal(params); err == nil {
		c.write(message{Method: method, Params: encoded})
	}
}

// write reports no error: a process that cannot be written to is ended, which fails every call.
func (c *Conn) write(outgoing message) {
	outgoing.Version = "2.0"
	c.writing.Lock()
	defer c.writing.Unlock()
	if json.NewEncoder(c.input).Encode(outgoing) != nil {
		c.stop()
	}
}

// read never waits for a caller, so that a stream which is not read holds up no other.
func (c *Conn) read(output io.Reader) error {
	lines := bufio.NewReaderSize(output, 64<<10)
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = c.receive(line)
		}
		if err != nil {
			return fmt.Errorf("its output cannot be read: %w", err)
		}
	}
}

func (c *Conn) receive(line []byte) error {
	var incoming message
	if err := json.Unmarshal(line, &incoming); err != nil {
		return err
	}
	switch incoming.Method {
	case "":
		// A turn that Close cuts short may still reply, and would then pass for a success.
		if call := c.take(incoming.ID); call != nil && !c.isClosing.Load() {
			call.push(delivery{reply: &incoming})
		}
	case "events":
		var params protocol.Events
		if err := json.Unmarshal(incoming.Params, &params); err != nil {
			return err
		}
		if call := c.find(params.ID); call != nil {
			call.push(delivery{events: params.Events})
		}
	case "permission":
		var params protocol.Permission
		if err := json.Unmarshal(incoming.Params, &params); err != nil {
			return err
		}
		c.ask(incoming.ID, &params)
	case "cancel":
		var params protocol.Cancel
		if err := json.Unmarshal(incoming.Params, &params); err != nil {
			return err
		}
		c.withdraw(params.ID)
	default:
		if incoming.ID != nil {
			go c.write(message{ID: incoming.ID, Error: &protocol.Fault{Code: -32601, Message: "unknown method"}})
		}
	}
	return nil
}

func (c *Conn) find(id json.RawMessage) *Call {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.calls[string(id)]
}

func (c *Conn) take(id json.RawMessage) *Call {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	call := c.calls[string(id)]
	delete(c.calls, string(id))
	return call
}

func (c *Conn) end(cause error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, cancel := range c.questions {
		cancel()
	}
	c.cause = cause
	close(c.exited)
}
