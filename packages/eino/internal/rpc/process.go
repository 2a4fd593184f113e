package rpc

import (
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"time"
)

const (
	keptStderrBytes = 4096
	// The program first gives its agents time to end.
	exitDeadline = 30 * time.Second
)

// Start runs "program rpc", which ends with its input, and so with this process.
func Start(program string, handler Handler) (*Conn, error) {
	command := exec.Command(program, "rpc")
	stderr := &tail{}
	command.Stderr = stderr
	command.WaitDelay = time.Second
	input, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}

	conn := newConn(input, handler)
	conn.stop = sync.OnceFunc(func() {
		_ = input.Close()
		killer := time.AfterFunc(exitDeadline, func() { _ = command.Process.Kill() })
		go func() {
			<-conn.exited
			killer.Stop()
		}()
	})
	go func() {
		cause := conn.read(output)
		conn.stop()
		_ = output.Close()
		conn.exitError = command.Wait()
		if cause == nil {
			cause = fmt.Errorf("it has ended (%v)", command.ProcessState)
		}
		if words := strings.TrimSpace(string(stderr.bytes)); words != "" {
			cause = fmt.Errorf("%w, and said: %s", cause, words)
		}
		conn.end(cause)
	}()
	return conn, nil
}

// tail keeps the end of what is written to it.
type tail struct{ bytes []byte }

func (t *tail) Write(more []byte) (int, error) {
	t.bytes = append(t.bytes, more...)
	t.bytes = t.bytes[max(0, len(t.bytes)-keptStderrBytes):]
	return len(more), nil
}
