package rpc

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"

	"acp-llm/eino/protocol"
)

// Refused is the error that a request was answered with.
type Refused struct{ protocol.Fault }

func (e *Refused) Error() string { return e.Message }

// Gone says that the process has ended, and why.
type Gone struct {
	Cause error
	// WasClosed says that Close ended it.
	WasClosed bool
}

func (e *Gone) Error() string { return e.Cause.Error() }

// Call is a request that has been sent.
type Call struct {
	conn    *Conn
	ctx     context.Context
	id      json.RawMessage
	unwatch func() bool

	mutex sync.Mutex
	// The request's window bounds it.
	queue []delivery
	ready chan struct{}
}

type delivery struct {
	events      []protocol.Event
	reply       *message
	isCancelled bool
}

// Wait hands over the events as they come, and then reads the result.
func (c *Call) Wait(result any, onEvents func([]protocol.Event)) error {
	for {
		next, err := c.next()
		switch {
		case err != nil:
			return err
		case next.isCancelled:
			return cmp.Or(c.ctx.Err(), context.Canceled)
		case next.reply == nil:
			onEvents(next.events)
			c.conn.notify("ack", protocol.Ack{ID: c.id, Count: 1})
		case next.reply.Error != nil:
			return &Refused{*next.reply.Error}
		default:
			return json.Unmarshal(next.reply.Result, result)
		}
	}
}

// End cancels the request if it has no reply yet. Wait then returns context.Canceled.
func (c *Call) End() {
	c.unwatch()
	c.cancel()
}

func (c *Call) cancel() {
	if c.conn.take(c.id) != nil {
		c.conn.notify("cancel", protocol.Cancel{ID: c.id})
		c.push(delivery{isCancelled: true})
	}
}

func (c *Call) next() (delivery, error) {
	for hasExited := false; ; {
		if err := c.ctx.Err(); err != nil {
			return delivery{}, err
		}
		if next, ok := c.pop(); ok {
			return next, nil
		}
		if hasExited {
			return delivery{}, &Gone{Cause: c.conn.cause, WasClosed: c.conn.isClosing.Load()}
		}
		select {
		case <-c.ready:
		case <-c.ctx.Done():
		case <-c.conn.exited:
			hasExited = true
		}
	}
}

func (c *Call) push(next delivery) {
	c.mutex.Lock()
	c.queue = append(c.queue, next)
	c.mutex.Unlock()
	select {
	case c.ready <- struct{}{}:
	default:
	}
}

func (c *Call) pop() (next delivery, ok bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.queue) == 0 {
		return next, false
	}
	next, c.queue = c.queue[0], c.queue[1:]
	return next, true
}
