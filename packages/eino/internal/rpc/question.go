package rpc

import (
	"context"
	"encoding/json"
	"fmt"

	"acp-llm/eino/protocol"
)

// ask answers a permission request in a goroutine of its own, with the context of its turn.
func (c *Conn) ask(id json.RawMessage, request *protocol.Permission) {
	// A turn outlives its call while the caller runs a tool.
	parent := context.Background()
	if call := c.find(request.Turn); call != nil {
		parent = call.ctx
	}
	ctx, cancel := context.WithCancel(parent)
	c.mutex.Lock()
	c.questions[string(id)] = cancel
	c.mutex.Unlock()

	go func() {
		defer c.withdraw(id)
		if result, err := c.answer(ctx, request); err != nil {
			c.write(message{ID: id, Error: &protocol.Fault{Code: -32000, Message: err.Error()}})
		} else {
			c.write(message{ID: id, Result: result})
		}
	}()
}

func (c *Conn) answer(ctx context.Context, request *protocol.Permission) (result []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the callback panicked: %v", cause)
		}
	}()
	reply, err := c.handler(ctx, request)
	if err != nil {
		return nil, err
	}
	return json.Marshal(reply)
}

func (c *Conn) withdraw(id json.RawMessage) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if cancel, ok := c.questions[string(id)]; ok {
		cancel()
		delete(c.questions, string(id))
	}
}
